//! What a single call of a model cannot show: strings that share a buffer.

use super::*;

#[test]
fn appending_leaves_older_strings_as_they_were() {
    let base = Str::new("ab").append(&Str::new("cd")).unwrap();
    let first = base.append(&Str::new("é")).unwrap();
    let second = base.append(&Str::new("xy")).unwrap();
    let doubled = first.append(&first).unwrap();
    assert_eq!(
        [&base, &first, &second, &doubled].map(Str::bytes),
        ["abcd", "abcdé", "abcdxy", "abcdéabcdé"].map(str::as_bytes)
    );
    assert_eq!([&base, &first, &second].map(Str::is_ascii), [true, false, true]);
    assert!(first.0.owner() == base.0.owner() && !first.0.has(WHOLE));
}

#[test]
fn appending_never_writes_to_an_uncounted_buffer() {
    let base = Str::new("ab").append(&Str::new("cd")).unwrap();
    // SAFETY: the base outlives it.
    let shared = Str(unsafe { base.0.uncounted() });
    assert!(shared.append(&Str::new("ef")).unwrap().0.owner() != base.0.owner());
}

#[test]
fn a_loop_of_appends_seldom_moves_and_keeps_its_index_right() {
    let (mut text, mut moves) = (Str::literal(""), 0);
    for count in 1..=5000 {
        let longer = text.append(&Str::new(["é", "a", "€"][count % 3])).unwrap();
        moves += usize::from(longer.0.owner() != text.0.owner());
        text = longer;
        assert_eq!(text.char_count(), count);
    }
    assert!(moves < 20);
}

#[test]
fn a_view_finds_positions_through_the_index_of_its_base() {
    let expected = "aé€😀".repeat(100);
    let base = Str::new(format!("{0}{expected}{0}", "ß".repeat(45)));
    let view = base.view(90..90 + expected.len());
    for (position, (offset, _)) in (0..).zip(expected.char_indices()) {
        assert_eq!([view.offset_of(position), view.offset_of(position - 400)], [Some(offset); 2]);
        assert_eq!(view.chars_before(offset), position as usize);
    }
    assert_eq!([400, 401, -401].map(|position| view.offset_of(position)), [Some(expected.len()), None, None]);
}

#[test]
fn short_text_is_read_alike_at_every_distance_from_the_end_of_a_page() {
    let memory: Vec<u8> = (0..3 * 4096).map(|index| b'a' + (index % 23) as u8).collect();
    let border = 2 * 4096 - memory.as_ptr().addr() % 4096;
    for (start, length) in (border - 20..=border).flat_map(|start| (0..=17).map(move |length| (start, length))) {
        let (text, shifted) = (&memory[start..][..length], &memory[start + 1..][..length]);
        assert_eq!(Bytes::new(text).bytes(), text);
        assert!(scan::are_equal(text, Bytes::new(text).bytes()));
        assert_eq!(scan::are_equal(text, shifted), length == 0);
        for byte in b'a'..=b'z' {
            assert_eq!(search::find(text, &[byte]), text.iter().position(|&other| other == byte));
        }
    }
}
