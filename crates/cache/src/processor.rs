//! What tells one kind of processor from another, since machines may share a home folder.

/// The maker, the model, and all features that LLVM asks for.
#[cfg(target_arch = "x86_64")]
pub fn processor() -> Vec<u8> {
    use std::arch::x86_64::__cpuid_count;

    // Each leaf and subleaf, with the registers that are the same on every core.
    const QUESTIONS: [(u32, u32, &str); 11] = [
        (0, 0, "abcd"),
        (1, 0, "acd"),
        (7, 0, "abcd"),
        (7, 1, "abcd"),
        (0xd, 1, "a"),
        (0x14, 0, "b"),
        (0x19, 0, "b"),
        (0x1e, 1, "a"),
        (0x24, 0, "b"),
        (0x8000_0001, 0, "cd"),
        (0x8000_0008, 0, "b"),
    ];
    #[allow(unused_unsafe, reason = "newer versions of Rust call it safe")]
    // SAFETY: every x86-64 processor has this instruction.
    let ask = |leaf, subleaf| unsafe { __cpuid_count(leaf, subleaf) };
    let last_leaves = [ask(0, 0).eax, ask(0x8000_0000, 0).eax];
    // These also say whether the system has switched the wide registers on.
    let mut facts = vec![is_x86_feature_detected!("avx").into(), is_x86_feature_detected!("avx512f").into()];
    for (leaf, subleaf, wanted) in QUESTIONS.into_iter().filter(|it| it.0 <= last_leaves[(it.0 >> 31) as usize]) {
        let answer = ask(leaf, subleaf);
        let registers = [('a', answer.eax), ('b', answer.ebx), ('c', answer.ecx), ('d', answer.edx)];
        facts.extend(registers.iter().filter(|it| wanted.contains(it.0)).flat_map(|it| it.1.to_le_bytes()));
    }
    facts
}

/// What the system says of it, but for its speed.
#[cfg(not(target_arch = "x86_64"))]
pub fn processor() -> Vec<u8> {
    let text = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default().to_lowercase();
    let lines: std::collections::BTreeSet<_> =
        text.lines().filter(|line| !line.contains("hz") && !line.contains("mips")).collect();
    [std::env::consts::ARCH].into_iter().chain(lines).flat_map(str::bytes).collect()
}
