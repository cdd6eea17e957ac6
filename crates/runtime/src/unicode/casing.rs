//! The case mappings of `str`, which may turn one code point into several.
//!
//! CPython 3.13 does not export them, so they are learnt from its `str` methods, applied once to every cased code
//! point. That needs the GIL. Until it has happened, whatever needs the table declines.

use std::sync::OnceLock;

use hashbrown::HashMap;

use super::is_cased;
use crate::text::CodePoints;
use crate::{Failure, Outcome, StrBuilder};

pub const CAPITAL_SIGMA: u32 = 'Σ' as u32;
pub const FINAL_SIGMA: u32 = 'ς' as u32;

/// No script beyond the first two planes has case. Should one come, it declines.
const CASED_LIMIT: u32 = 0x2_0000;
/// Below this lie the marks and the punctuation that can be expected beside a Greek letter.
const IGNORABLE_LIMIT: u32 = 0x3000;

static TABLE: OnceLock<Table> = OnceLock::new();

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Case {
    Lower,
    Upper,
    Title,
    Folded,
}

/// The method that gives each [`Case`].
const METHODS: [&str; 4] = ["lower", "upper", "title", "casefold"];

struct Table {
    /// For each cased code point beyond ASCII and each case, up to three code points and then zeros.
    mappings: HashMap<u32, [[u32; 3]; 4]>,
    /// In order, the code points that the rule of the final sigma looks through.
    ignorable: Vec<u32>,
}

#[inline]
pub fn is_learnt() -> bool {
    TABLE.get().is_some()
}

/// Fills the table. `call` applies the `str` method of the given name to UTF-8.
pub fn learn<E>(call: impl Fn(&str, &[u8]) -> Result<String, E>) -> Result<(), E> {
    let cased: Vec<u32> = (0x80..CASED_LIMIT).filter(|&code| is_cased(code)).collect();

    // A NUL is neither cased nor ignorable, so each probe stands alone.
    let mut probes = StrBuilder::new();
    cased.iter().flat_map(|&code| [code, 0]).for_each(|code| probes.push_code_point(code));
    let mut mappings = vec![[[0; 3]; 4]; cased.len()];
    for (case, method) in METHODS.into_iter().enumerate() {
        for (mapping, answer) in mappings.iter_mut().zip(call(method, probes.bytes())?.split('\0')) {
            mapping[case].iter_mut().zip(answer.chars()).for_each(|(slot, code)| *slot = code.into());
        }
    }

    // A sigma is final after a cased letter. Each probe puts a character of the other kind before the code point in
    // question, so the sigma's form shows which of the two was looked at.
    let mut tested: Vec<(u32, bool)> = (1..IGNORABLE_LIMIT).map(|code| (code, is_cased(code))).collect();
    tested.extend(cased.iter().filter(|&&code| code >= IGNORABLE_LIMIT).map(|&code| (code, true)));
    let mut probes = StrBuilder::new();
    for &(code, is_cased) in &tested {
        let before = if is_cased { '1' } else { 'A' };
        [before.into(), code, CAPITAL_SIGMA, 0].into_iter().for_each(|code| probes.push_code_point(code));
    }
    let answers = call("lower", probes.bytes())?;
    let outcomes = tested.into_iter().zip(answers.split('\0'));
    let ignorable = outcomes.filter(|((_, is_cased), answer)| answer.ends_with('ς') != *is_cased);
    let ignorable = ignorable.map(|((code, _), _)| code).collect();

    TABLE.get_or_init(|| Table { mappings: cased.into_iter().zip(mappings).collect(), ignorable });
    Ok(())
}

/// Pushes `code` in the given case, whatever surrounds it.
#[inline]
pub fn push(result: &mut StrBuilder, code: u32, case: Case) -> Outcome<()> {
    if code < 0x80 {
        let is_small = matches!(case, Case::Lower | Case::Folded);
        result.push_code_point(if is_small { super::lower(code) } else { super::upper(code) });
        return Ok(());
    }
    let table = TABLE.get().filter(|_| code < CASED_LIMIT);
    match table.and_then(|table| table.mappings.get(&code)) {
        Some(mapping) => {
            mapping[case as usize].iter().take_while(|&&code| code != 0).for_each(|&code| result.push_code_point(code));
        }
        None if table.is_none() && is_cased(code) => return Err(Failure::Decline),
        None => result.push_code_point(code),
    }
    Ok(())
}

/// Whether a capital sigma between these two texts ends a word.
pub fn is_final_sigma(before: &[u8], after: &[u8]) -> Outcome<bool> {
    Ok(leads_to_cased(CodePoints::new(before).rev())? && !leads_to_cased(CodePoints::new(after))?)
}

/// Whether the first code point that is not ignorable is cased.
fn leads_to_cased(codes: impl Iterator<Item = u32>) -> Outcome<bool> {
    let table = TABLE.get().ok_or(Failure::Decline)?;
    for code in codes {
        if code >= IGNORABLE_LIMIT && !table.mappings.contains_key(&code) {
            return Err(Failure::Decline);
        }
        if table.ignorable.binary_search(&code).is_err() {
            return Ok(is_cased(code));
        }
    }
    Ok(false)
}
