//! The functions that have C's signatures.

use std::fmt::Write;
use std::mem::offset_of;

use augury_abi::{Element, Machine, Status, Tag, VALUE_SIZE};
use augury_ir::prototype::{CType, Prototype};
use augury_ir::typed::Kind;

use super::Contents;
use crate::ENTRY;
use crate::arithmetic::{stored, widen};
use crate::function::type_of;

/// One argument in C: a number, or with no element a pointer.
type Argument = Option<Element>;

fn arguments(parameter: &CType) -> Vec<Argument> {
    match *parameter {
        CType::Number(element) => vec![Some(element)],
        _ => (0..parameter.outputs()).map(|index| (index > 0).then_some(Element::Int64)).collect(),
    }
}

fn type_in_c(argument: Argument) -> &'static str {
    argument.map_or("ptr", |element| stored(element).0)
}

/// The arguments with their types, named `%a0` and so on.
fn listed(arguments: &[Argument]) -> String {
    let typed = |(index, &argument)| format!("{} %a{index}", type_in_c(argument));
    arguments.iter().enumerate().map(typed).collect::<Vec<_>>().join(", ")
}

/// Stores the argument `%a<index>` as a word, in the form that it has in a register.
fn store_word(index: usize, argument: Argument, to: &str) -> String {
    let (widened, kind) = match argument {
        Some(element) => (widen(element, 1, &format!("%a{index}")), Kind::of(element)),
        None => (format!("ptrtoint ptr %a{index} to i64"), Kind::Int),
    };
    let cast = if kind == Kind::Bool { "zext" } else { "bitcast" };
    let kind = type_of(kind);
    format!("  %w{index} = {widened}\n  %x{index} = {cast} {kind} %w{index} to i64\n  store i64 %x{index}, ptr {to}\n")
}

/// How a function's result is declared, and the lines that return it from a word.
fn returning(result: Option<Argument>, word: &str) -> (String, String) {
    let Some(result) = result else { return ("void".into(), "  ret void\n".into()) };
    let kind = type_in_c(result);
    let (extension, cast) = match result {
        None => ("", format!("inttoptr i64 {word} to ptr")),
        Some(Element::Float32) => ("", "fptrunc double %wide to float".into()),
        Some(element) if element.size() == 8 => ("", format!("bitcast i64 {word} to {kind}")),
        Some(Element::Int8 | Element::Int16 | Element::Int32) => ("signext ", format!("trunc i64 {word} to {kind}")),
        Some(_) => ("zeroext ", format!("trunc i64 {word} to {kind}")),
    };
    let lines = format!("  %wide = bitcast i64 {word} to double\n  %narrow = {cast}\n  ret {kind} %narrow\n");
    (format!("{extension}{kind}"), lines)
}

/// The function that takes the address of each result, and gives a status.
pub fn checked(Prototype { parameters, results }: &Prototype, contents: &Contents, linkage: &str) -> String {
    let outputs = results.iter().map(CType::outputs).sum();
    let outputs = vec![CType::Pointer { element: Element::UInt8, is_const: false }; outputs];
    let (mut lines, mut all, mut slots) = (String::new(), Vec::new(), 0);
    for parameter in parameters.iter().chain(&outputs) {
        let first = all.len();
        all.extend(arguments(parameter));
        for (index, &argument) in all.iter().enumerate().skip(first).take(parameter.kinds().len()) {
            let _ = writeln!(lines, "  %to{index} = getelementptr i8, ptr %arguments, i64 {}", slots * VALUE_SIZE);
            slots += 1;
            let &CType::Text { tag, is_terminated } = parameter else {
                lines += &store_word(index, argument, &format!("%to{index}"));
                continue;
            };
            let size = if is_terminated { format!("%size{index}") } else { format!("%a{}", index + 1) };
            if is_terminated {
                let _ = writeln!(lines, "  {size} = call i64 @text.size(ptr %a{index})");
            }
            let _ = writeln!(
                lines,
                "  %valid{index} = call i1 @text.take(ptr %a{index}, i64 {size}, i64 {}, i1 {}, ptr %to{index})\n  \
                 br i1 %valid{index}, label %taken{index}, label %invalid\ntaken{index}:",
                tag as u8,
                tag == Tag::Str
            );
        }
    }
    format!(
        "define {linkage}i32 @augury.checked({}) nounwind {{
  %arguments = alloca [{slots} x [3 x i64]]
  %is_ready = call i1 @runtime.start()
  br i1 %is_ready, label %ready, label %unready
unready:
  ret i32 {}
invalid:
  ret i32 {}
ready:
{lines}  %status = call i32 @augury.run(ptr %arguments) alwaysinline
  ret i32 %status
}}
{}",
        listed(&all),
        Status::Unsupported as u8,
        Status::ValueError as u8,
        running(contents, "internal i32 @augury.run")
    )
}

/// The function that takes the entry's arguments where they lie, and gives a status. That is kept after the machine.
pub fn running(contents: &Contents, head: &str) -> String {
    let (size, depth) = (size_of::<Machine>(), offset_of!(Machine, depth));
    format!(
        "define {head}(ptr %arguments) nounwind {{
  %machine = alloca [{words} x i64]
  %result = alloca [3 x i64]
  store [{words} x i64] zeroinitializer, ptr %machine
  store ptr @augury.constants, ptr %machine
  %depth = getelementptr i8, ptr %machine, i64 {depth}
  store i64 {}, ptr %depth
  %is_done = call i1 @augury.body(ptr %machine, ptr %arguments, ptr %result) alwaysinline
  %word = call i64 @word(ptr %machine, i64 {size})
  %status = trunc i64 %word to i32
  ret i32 %status
}}
",
        contents.depth,
        words = size / 8 + 1,
    )
}

/// The function that returns its result, which is a number if there is one.
pub fn plain(Prototype { parameters, results }: &Prototype, fallback: u64) -> String {
    let all = listed(&parameters.iter().flat_map(arguments).collect::<Vec<_>>());
    let result = results.first().map(|result| arguments(result)[0]);
    let (declared, fall_back) = returning(result, &(fallback as i64).to_string());
    let (passed, give) = match result.map(type_in_c) {
        None => (all.clone(), "ret void".into()),
        Some(kind) => (
            format!("{all}{}ptr %out", if all.is_empty() { "" } else { ", " }),
            format!("%given = load {kind}, ptr %out\n  ret {kind} %given"),
        ),
    };
    format!(
        "declare void @augury.failed(i32) cold nounwind
define internal {declared} @augury.plain({all}) nounwind {{
  %out = alloca i64
  %status = call i32 @augury.checked({passed}) alwaysinline
  %is_done = icmp eq i32 %status, 0
  br i1 %is_done, label %done, label %failed, !prof !1
done:
  {give}
failed:
  call void @augury.failed(i32 %status)
{fall_back}}}
"
    )
}

/// A module whose entry has C's signature. It calls `augury.enter` with `augury.callee` and with its arguments,
/// laid out as an entry takes them and with room for one more. It returns the word that it gets.
pub fn trampoline(Prototype { parameters, results }: &Prototype) -> String {
    let all: Vec<_> = parameters.iter().flat_map(arguments).collect();
    let store = |(index, &argument)| {
        format!("  %to{index} = getelementptr [3 x i64], ptr %words, i64 {index}\n")
            + &store_word(index, argument, &format!("%to{index}"))
    };
    let stores: String = all.iter().enumerate().map(store).collect();
    let (declared, give) = returning(results.first().map(|result| arguments(result)[0]), "%word");
    format!(
        "@augury.callee = external global i8
declare i64 @augury.enter(ptr, ptr) nounwind
define {declared} @{ENTRY}({}) nounwind {{
  %words = alloca [{} x [3 x i64]]
{stores}  %word = call i64 @augury.enter(ptr @augury.callee, ptr %words)
{give}}}
",
        listed(&all),
        all.len() + 1
    )
}
