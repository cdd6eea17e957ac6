//! The routines that are written in LLVM IR. A module gets only those that it names, since parsing takes time.
//!
//! They are separated by empty lines, and `{NAME}` stands for a number of the ABI.

use std::collections::{BTreeSet, HashMap};

use augury_abi::{Tag, flag, offset};

const OWN: &str = include_str!("routines.ll");

/// After an empty node, the weights of a branch that is nearly always taken, nearly never, mostly and mostly not.
const METADATA: &str = r#"!0 = !{}
!1 = !{!"branch_weights", i32 2000, i32 1}
!2 = !{!"branch_weights", i32 1, i32 2000}
!3 = !{!"branch_weights", i32 7, i32 1}
!4 = !{!"branch_weights", i32 1, i32 7}
"#;

pub fn append_needed(text: &mut String, host_routines: &str) {
    let paragraphs = OWN.split("\n\n").chain(host_routines.split("\n\n"));
    let code = |paragraph: &str| {
        paragraph.lines().filter(|line| !line.trim_start().starts_with(';')).collect::<Vec<_>>().join("\n")
    };
    let mut unused: HashMap<_, _> =
        paragraphs.map(code).filter_map(|code| Some((first_name(&code)?.to_owned(), code))).collect();
    let mut scanned = 0;
    while scanned < text.len() {
        let names: BTreeSet<_> = text[scanned..].split('@').skip(1).map(|rest| name_at(rest).to_owned()).collect();
        scanned = text.len();
        text.extend(names.iter().filter_map(|name| unused.remove(name)).map(|code| with_numbers(code) + "\n"));
    }
    *text += METADATA;
}

/// The first global name in some LLVM IR.
pub fn first_name(code: &str) -> Option<&str> {
    Some(name_at(code.split_once('@')?.1))
}

pub fn name_at(text: &str) -> &str {
    text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '.' && letter != '_').next().unwrap_or(text)
}

fn with_numbers(mut code: String) -> String {
    let whole_object = flag::HOSTED | flag::WHOLE;
    let numbers = [
        ("COUNTED", flag::COUNTED),
        ("HOSTED", flag::HOSTED),
        ("PINNED", flag::PINNED),
        ("ASCII", flag::ASCII),
        ("SHIFT", flag::PAYLOAD_SHIFT.into()),
        ("NOT_OWN", flag::HOSTED | flag::PINNED),
        ("SHARED_BY_A_VIEW", flag::HOSTED | flag::COUNTED),
        ("OBJECT", offset::OBJECT.into()),
        ("ITEMS", offset::ITEMS.into()),
        ("LENGTH", offset::LENGTH.into()),
        ("CAPACITY", offset::CAPACITY.into()),
        ("NONE", Tag::None as u64),
        ("BOOL", Tag::Bool as u64),
        ("INT", Tag::Int as u64),
        ("FLOAT", Tag::Float as u64),
        ("STR", Tag::Str as u64),
        ("TUPLE", Tag::Tuple as u64),
        ("AN_OBJECT", Tag::Object as u64),
        ("LIST", Tag::List as u64),
        ("OWN", flag::COUNTED | flag::WHOLE),
        ("ASCII_STR", Tag::Str as u64 | flag::ASCII),
        ("ONE_CHARACTER", Tag::Str as u64 | flag::ASCII | 1 << flag::PAYLOAD_SHIFT),
        ("HOSTED_OBJECT", Tag::Object as u64 | whole_object),
        ("WHOLE_OBJECT", whole_object),
        ("DICT", Tag::Dict as u64),
        ("HOSTED_INT", Tag::Int as u64 | whole_object),
        ("HOSTED_FLOAT", Tag::Float as u64 | whole_object),
        ("HOSTED_STR", Tag::Str as u64 | flag::ASCII | whole_object),
    ];
    for (name, number) in numbers {
        code = code.replace(&format!("{{{name}}}"), &number.to_string());
    }
    code
}
