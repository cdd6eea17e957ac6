//! Modules that C calls. Each hook that the interpreter would serve is defined in the module itself.
//!
//! | module | its job |
//! |---|---|
//! | `wrappers` | from C's arguments to the entry's, and back |
//! | `routines.ll` | the hooks, and the host's routines where there is no host |

mod wrappers;

use std::collections::BTreeSet;
use std::fmt::Write;

use augury_abi::{Element, Machine, Tag};
use augury_ir::prototype::Prototype;
use augury_ir::typed::Program;
pub use wrappers::trampoline;

use crate::{ENTRY, function, routines};

const ROUTINES: &str = include_str!("routines.ll");

/// One entry in the table of constants. Machine code has its first word already.
pub enum Constant {
    /// It is not used, or the runtime fills it in.
    Blank,
    Word(u64),
    /// An object that is only compared with others.
    Identity,
    /// The second word is the address of the byte at this offset.
    Bytes(Vec<u8>, usize),
}

/// What a module holds besides its code.
#[derive(Default)]
pub struct Contents {
    pub constants: Vec<Constant>,
    /// For each request, which is for an array, whether that starts as zeros.
    pub is_zeroed: Vec<bool>,
    /// How many of Python's frames there may be.
    pub depth: i64,
    pub runtime: Option<Runtime>,
}

/// What a module that calls models hands to the runtime, before its first call.
pub struct Runtime {
    /// The indices of the models, in the order in which their addresses are given back.
    pub models: Vec<u32>,
    pub manifest: Vec<u8>,
}

/// A module that defines the function `name`, which gives a status and stores its results.
pub fn library(program: &Program, prototype: &Prototype, contents: &Contents, name: &str) -> String {
    let text = module(program, contents, wrappers::checked(prototype, contents, ""));
    // A routine may have the same name.
    let renamed = |part: &str| match routines::name_at(part) {
        own if own == name => format!("own.{part}"),
        "augury.checked" => part.replacen("augury.checked", name, 1),
        _ => part.to_owned(),
    };
    let mut parts = text.split('@');
    let start = parts.next().unwrap_or_default().to_owned();
    parts.fold(start, |all, part| all + "@" + &renamed(part))
}

/// A module whose entry takes a flag and gives an address: with false, that of a function as in [`library`], and with
/// true, that of one which returns its one result. On an error, that one calls `augury.failed` with the status, and
/// returns what `fallback` holds: the bits of an int or of a double.
pub fn pair(program: &Program, prototype: &Prototype, fallback: u64) -> String {
    let contents = Contents::default();
    let both = wrappers::checked(prototype, &contents, "internal ") + &wrappers::plain(prototype, fallback);
    let entry = format!(
        "define ptr @{ENTRY}(i1 zeroext %is_plain) nounwind {{\n  \
         %chosen = select i1 %is_plain, ptr @augury.plain, ptr @augury.checked\n  ret ptr %chosen\n}}\n"
    );
    module(program, &contents, both + &entry)
}

/// A module that needs no runtime, and whose entry takes the address of its arguments and gives a status.
pub fn bare(program: &Program, contents: &Contents) -> String {
    module(program, contents, wrappers::running(contents, &format!("i32 @{ENTRY}")))
}

fn module(program: &Program, contents: &Contents, wrappers: String) -> String {
    let mut declarations = BTreeSet::new();
    let code: String = program.keys().map(|id| function::print(program, id, &mut declarations)).collect();
    // The machine is a variable of the wrapper's, and so is not the same for all time.
    let code = code.replace(", !invariant.load !0", "").replacen(
        &format!("define zeroext i1 @{ENTRY}("),
        "define internal zeroext i1 @augury.body(",
        1,
    );
    let mut text = wrappers + &code;
    text.extend(declarations.iter().map(|declaration| define(declaration, contents) + "\n"));
    routines::append_needed(&mut text, &own_routines(contents));
    text + &data(contents)
}

/// What stands for a declaration that the code has asked for.
fn define(declaration: &str, contents: &Contents) -> String {
    match routines::first_name(declaration).and_then(|name| name.split_once('.')) {
        Some(("model", index)) => {
            let models = &contents.runtime.as_ref().expect("a model needs the runtime").models;
            let place = models.iter().position(|model| model.to_string() == index).expect("each model is listed");
            format!(
                "define internal i32 @model.{index}(ptr %out, ptr %args, i64 %count) alwaysinline {{\n  \
                 %model = call ptr @pointer(ptr @runtime.table, i64 {})\n  \
                 %status = call i32 %model(ptr %out, ptr %args, i64 %count) nounwind\n  ret i32 %status\n}}",
                8 * (HOOKS + place)
            )
        }
        // Without `nobuiltin`, LLVM would replace some calls by code that rounds differently.
        Some(("libm", name)) => {
            let args = ["double %a", "double %b"][..declaration.matches("double").count() - 1].join(", ");
            format!(
                "define internal double @libm.{name}({args}) alwaysinline {{\n  \
                 %result = call double @{name}({args}) nobuiltin nounwind willreturn memory(none)\n  \
                 ret double %result\n}}{}",
                if name == "pow" { String::new() } else { format!("\ndeclare double @{name}({args})") }
            )
        }
        Some(("augury", _)) => String::new(),
        _ => declaration.into(),
    }
}

/// How many addresses the runtime gives back before those of the models.
const HOOKS: usize = 2;

fn own_routines(contents: &Contents) -> String {
    let (shared, variants) = ROUTINES.split_once("; -- With no runtime").expect("the file has this heading");
    let (alone, with_runtime) = variants.split_once("; -- With the runtime").expect("the file has this heading");
    let (shared, sums) = shared.split_once("; -- For each type of float").expect("the file has this heading");
    let sums =
        [(Element::Float32, "float", "fpext"), (Element::Float64, "double", "bitcast")].map(|(element, kind, cast)| {
            sums.replace("NAME", &element.name()).replace("REAL", kind).replace("WIDEN", cast)
        });
    let text = [shared, &sums[0], &sums[1], if contents.runtime.is_some() { with_runtime } else { alone }].join("\n\n");
    text.replace("<STATUS>", &size_of::<Machine>().to_string())
        .replace("<OBJECT>", &(Tag::Object as u8).to_string())
        .replace("<CHARACTERS>", &escaped(&(0..128).collect::<Vec<_>>()))
}

fn data(Contents { constants, is_zeroed, runtime, .. }: &Contents) -> String {
    let (mut text, mut entries) = (String::new(), Vec::new());
    for (index, constant) in constants.iter().enumerate() {
        let word = match constant {
            Constant::Blank | Constant::Identity => "0".into(),
            Constant::Word(word) => (*word as i64).to_string(),
            Constant::Bytes(bytes, offset) => {
                text += &bytes_named(&format!("constant.{index}"), bytes);
                format!("ptrtoint (ptr getelementptr (i8, ptr @constant.{index}, i64 {offset}) to i64)")
            }
        };
        let owner = if matches!(constant, Constant::Identity) { index + 1 } else { 0 };
        entries.push(format!("[3 x i64] [i64 0, i64 {word}, i64 {owner}]"));
    }
    let manner = if runtime.is_some() { "global" } else { "constant" };
    let _ = writeln!(
        text,
        "@augury.constants = internal {manner} [{} x [3 x i64]] [{}]",
        entries.len(),
        entries.join(", ")
    );
    text += &bytes_named("array.is_zeroed", &is_zeroed.iter().map(|&it| it.into()).collect::<Vec<_>>());
    if let Some(Runtime { models, manifest }) = runtime {
        text += &bytes_named("runtime.manifest", manifest);
        let _ = writeln!(text, "@runtime.manifest.size = private constant i64 {}", manifest.len());
        let _ = writeln!(text, "@runtime.table = internal global [{} x ptr] zeroinitializer", HOOKS + models.len());
    }
    text
}

fn bytes_named(name: &str, bytes: &[u8]) -> String {
    format!("@{name} = private constant [{} x i8] c\"{}\", align 16\n", bytes.len(), escaped(bytes))
}

fn escaped(bytes: &[u8]) -> String {
    bytes.iter().fold(String::new(), |mut text, &byte| {
        let _ =
            if byte.is_ascii_alphanumeric() { write!(text, "{}", byte as char) } else { write!(text, "\\{byte:02X}") };
        text
    })
}
