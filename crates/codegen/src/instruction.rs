//! One instruction.

use std::mem::offset_of;

use augury_abi::{FUEL, Field, Machine, Seat, Tag, Tags, flag};
use augury_ir::typed::{FunctionId, Instruction, Kind, Op, Shortcut, Value};

use crate::function::{Printer, definitions, line, return_type, type_of};

impl Printer<'_> {
    pub fn instruction(&mut self, Instruction { op, args, result }: &Instruction) {
        let result = || result.expect("this operation has a result");
        match *op {
            Op::Retain | Op::Release => {
                let words = self.words(args[0]);
                let routine = if *op == Op::Retain {
                    "retain"
                } else if self.is_rare {
                    "release.rarely"
                } else {
                    "release"
                };
                line!(self, "call void @{routine}(i64 {}, ptr {})", words[0], words[2]);
            }
            Op::Wrap(tag) => self.wrap(tag, args[0], result()),
            Op::LoadSlot(id) => {
                let slot = self.constant(id, 0);
                self.load(result(), &slot);
                line!(self, "call void @retain(i64 %{0}.h, ptr %{0}.o)", result());
            }
            Op::Borrow(tags) => {
                let (address, routine) = (self.words(args[0]).concat(), borrower(tags));
                line!(self, "call void @host.borrow.{routine}i64 {address}, ptr %inline)");
                self.load(result(), "%inline");
            }
            Op::Model { index, shortcut, .. } => self.model(index, shortcut, args, result()),
            Op::Request(id) => {
                let words = self.typed_words(args);
                self.spill(0, &words);
                line!(
                    self,
                    "%{}.status = call i32 @augury.request(ptr %machine, i32 {}, ptr %scratch, i64 {}, ptr %out)",
                    result(),
                    id.as_u32(),
                    args.len()
                );
                self.load(result(), "%out");
            }
            Op::Poll { detaches } => {
                let owners: Vec<_> = args.iter().map(|&array| format!("ptr {}", self.words(array)[2])).collect();
                self.spill(0, &owners);
                let call =
                    format!("@augury.poll(ptr %machine, ptr %scratch, i64 {}, i1 {detaches}, ptr %out)", args.len());
                line!(self, "store i64 {FUEL}, ptr %fuel\n  %{}.status = call i32 {call}", result());
                self.load(result(), "%out");
            }
            Op::Attach => {
                let detached = self.address("%machine", offset_of!(Machine, detached));
                line!(self, "call void @attach(ptr %machine, ptr {detached})");
            }
            Op::Prefetch => {
                let word = self.words(args[0]).concat();
                let address = self.temporary(format!("inttoptr i64 {word} to ptr"));
                // For reading, into every level of the cache of data.
                let args = [&format!("ptr {address}"), "i32 0", "i32 3", "i32 1"].map(String::from);
                let call = self.intrinsic("void", "prefetch.p0", &args);
                line!(self, "{call}");
            }
            Op::Load(element, distance) => self.load_element(element, distance, &args[1..], result()),
            Op::Store(element, distance) => self.store_element(element, distance, &args[1..]),
            Op::StoreRecords(element) => self.store_records(element, args[1], &args[2..]),
            Op::CallC { ref parameters, result: element, detaches } => {
                self.call_c(parameters, element, detaches, args, result());
            }
            Op::Call { function, frames } => self.call(function, frames, args, result()),
            Op::Status => line!(self, "%{} = zext i32 %{}.status to i64", result(), self.function.root(args[0])),
            Op::Keep | Op::Forget => unreachable!("counting references has removed it"),
            _ => {
                let expression = self.expression(op, args, self.function.kind(result()));
                line!(self, "%{} = {expression}", result());
            }
        }
    }

    /// An operation whose result is one word.
    fn expression(&mut self, op: &Op, args: &[Value], result: Kind) -> String {
        let words: Vec<_> = args.iter().flat_map(|&arg| self.words(arg)).collect();
        match *op {
            Op::Bits if result == Kind::Bool => format!("icmp ne i64 {}, 0", words[1]),
            Op::Bits => format!("bitcast i64 {} to {}", words[1], type_of(result)),
            Op::Payload => format!("lshr i64 {}, {}", words[0], flag::PAYLOAD_SHIFT),
            Op::HasTag(tags) => {
                let tag = self.temporary(format!("and i64 {}, 255", words[0]));
                let others = self.function.kind(args[0]).tags() - tags;
                match (tags.single(), others.single()) {
                    (Some(only), _) => format!("icmp eq i64 {tag}, {}", only as u8),
                    (_, Some(only)) => format!("icmp ne i64 {tag}, {}", only as u8),
                    _ => format!("trunc i64 {} to i1", self.temporary(format!("lshr i64 {}, {tag}", tags.0))),
                }
            }
            Op::SameObject => {
                let differences = self.temporary(format!("xor i64 {}, {}", words[0], words[3]));
                let tags = self.temporary(format!("trunc i64 {differences} to i8"));
                let (is_alike, is_same) = (
                    self.temporary(format!("icmp eq i8 {tags}, 0")),
                    self.temporary(format!("icmp eq ptr {}, {}", words[2], words[5])),
                );
                format!("and i1 {is_alike}, {is_same}")
            }
            Op::HasClass => format!("call i1 @has.class(i64 {}, ptr {}, ptr {})", words[0], words[2], words[5]),
            Op::IsText(ref text) => {
                let (name, escaped): (String, String) =
                    text.iter().map(|byte| (format!("{byte:02x}"), format!("\\{byte:02X}"))).unzip();
                self.declarations
                    .insert(format!("@text.{name} = private constant [{} x i8] c\"{escaped}\"", text.len()));
                format!("call i1 @is.text(i64 {}, i64 {}, ptr @text.{name}, i64 {})", words[0], words[1], text.len())
            }
            Op::Attributes => {
                format!("ptrtoint ptr {} to i64", self.temporary(format!("call ptr @host.values(ptr {})", words[2])))
            }
            Op::Word(offset) => {
                let base = words
                    .get(2)
                    .cloned()
                    .unwrap_or_else(|| self.temporary(format!("inttoptr i64 {} to ptr", words[0])));
                format!("load i64, ptr {}", self.address(&base, offset as usize))
            }
            Op::CanBorrow(tags) => {
                format!("call i1 @host.fits.{}i64 {})", borrower(tags).replace("borrow", "fits"), words[0])
            }
            Op::Species => format!("call i64 @host.species(i64 {}, ptr {})", words[0], words[2]),
            Op::Field(field) => {
                let range = if matches!(field, Field::Length(_)) { "range(i64 0, u0x1000000000000000)" } else { "" };
                let word =
                    self.temporary(format!("call {range} i64 @host.field(ptr {}, i32 {})", words[2], field.code()));
                match result {
                    Kind::Bool => format!("icmp ne i64 {word}, 0"),
                    _ => format!("bitcast i64 {word} to {}", type_of(result)),
                }
            }
            Op::PairwiseSum(element) => {
                let callee = format!("double @augury.sum.{}", element.name());
                self.declarations.insert(format!("declare {callee}(i64, i64, i64) nounwind willreturn memory(read)"));
                format!("call {callee}(i64 {}, i64 {}, i64 {})", words[3], words[4], words[5])
            }
            Op::Recheck => {
                let [checked_at, epoch] = [offset_of!(Machine, checked_at), offset_of!(Machine, epoch)]
                    .map(|offset| self.address("%machine", offset));
                format!("call i1 @recheck(ptr %machine, ptr {checked_at}, ptr {epoch})")
            }
            Op::Spend(cost) => {
                let amount = words.first().map(|times| self.temporary(format!("mul i64 {times}, {cost}")));
                format!("icmp slt i64 {}, 0", self.count_down("%fuel", &amount.unwrap_or(cost.to_string())))
            }
            Op::Stress => {
                let counter = self.address("%machine", offset_of!(Machine, guards_left));
                format!("icmp ne i64 {}, 0", self.count_down(&counter, "1"))
            }
            Op::CanCall => {
                let address = self.address("%machine", offset_of!(Machine, stack_limit));
                let (limit, top) = (
                    self.temporary(format!("load ptr, ptr {address}")),
                    self.temporary("call ptr @llvm.stacksave.p0()".into()),
                );
                format!(
                    "and i1 {}, {}",
                    self.temporary(format!("icmp ugt ptr {top}, {limit}")),
                    self.temporary("icmp sgt i64 %depth, 0".into())
                )
            }
            _ => self.arithmetic(op, args, &words, result),
        }
    }

    fn count_down(&mut self, counter: &str, amount: &str) -> String {
        let old = self.temporary(format!("load i64, ptr {counter}"));
        let new = self.temporary(format!("sub i64 {old}, {amount}"));
        line!(self, "store i64 {new}, ptr {counter}");
        new
    }

    fn wrap(&mut self, tag: Tag, raw: Value, result: Value) {
        let word = self.typed_words(&[raw]).concat();
        line!(
            self,
            "%{result}.b = {} {word} to i64",
            if self.function.kind(raw) == Kind::Bool { "zext" } else { "bitcast" }
        );
        let both = if self.function.kind(raw) == Kind::Float {
            self.temporary(format!("call {{i64, ptr}} @wrap.float({word}, i64 {})", tag as u8))
        } else {
            format!("{{i64 {}, ptr null}}", tag as u8)
        };
        line!(
            self,
            "%{result}.h = extractvalue {{i64, ptr}} {both}, 0\n  %{result}.o = extractvalue {{i64, ptr}} {both}, 1"
        );
    }

    fn model(&mut self, index: u32, shortcut: Option<Shortcut>, args: &[Value], result: Value) {
        self.declarations.insert(format!("declare i32 @model.{index}(ptr, ptr, i64) nounwind"));
        let words = self.typed_words(args);
        let call = format!("call i32 @model.{index}(ptr %out, ptr %scratch, i64 {})", args.len());
        let Some(shortcut) = shortcut.filter(|_| !self.is_rare) else {
            self.spill(0, &words);
            line!(self, "%{result}.status = {call}");
            return self.load(result, "%out");
        };
        let routine = match shortcut {
            Shortcut::Item(Some(tag)) => format!("HostedItem(ptr @host.{}, ", reader(tag)),
            Shortcut::Entry(tag) => format!("Entry(ptr @host.{}, ", reader(tag)),
            Shortcut::Attribute(seat, tag) => {
                let (kind, number) = match seat {
                    Seat::Fixed(offset) => ("Fixed", offset),
                    Seat::Item(index) => ("Item", index),
                    Seat::Shared(index) => ("Shared", index),
                    Seat::Unshared | Seat::Dict => ("Unshared", 0),
                };
                format!("Seat.{kind}(ptr @host.{}, i64 {number}, ", reader(tag))
            }
            Shortcut::Item(None) => "Item(".into(),
            _ => format!("{shortcut:?}("),
        };
        let taken = match shortcut {
            // Where `dict.get` finds its key, the default does not matter.
            Shortcut::Entry(_) => &words[..6],
            Shortcut::Attribute(..) => &words[2..3],
            _ => &words,
        };
        let is_done = self.temporary(format!("call i1 @shortcut.{routine}{}, ptr %inline)", taken.join(", ")));
        line!(self, "br i1 {is_done}, label %{result}.done, label %{result}.model, !prof !1");
        let inline = self.label.clone();
        self.start_block(format!("{result}.model"));
        self.spill(0, &words);
        let status = self.temporary(call);
        line!(self, "call void @copy(ptr %out, ptr %inline)\n  br label %{result}.done");
        self.start_block(format!("{result}.done"));
        line!(self, "%{result}.status = phi i32 [0, %{inline}], [{status}, %{result}.model]");
        self.load(result, "%inline");
    }

    fn call(&mut self, callee: FunctionId, frames: u32, args: &[Value], result: Value) {
        let (kind, depth) = (return_type(&self.program[callee]), self.temporary(format!("sub i64 %depth, {frames}")));
        let words: String = self.typed_words(args).iter().map(|word| format!(", {word}")).collect();
        let all = self.temporary(format!("call fastcc {kind} @{callee}(ptr %machine, i64 {depth}{words})"));
        let has_left = self.temporary(format!("extractvalue {kind} {all}, 0"));
        line!(self, "%{result}.status = zext i1 {has_left} to i32");
        for (index, (_, name)) in (1..).zip(definitions(self.function, result)) {
            line!(self, "{name} = extractvalue {kind} {all}, {index}");
        }
    }
}

/// The host's routine that is quickest for objects which mostly have this tag.
fn reader(tag: Tag) -> &'static str {
    match tag {
        Tag::Int => "Int",
        Tag::Float => "Float",
        Tag::Str => "Str",
        Tag::List => "List",
        Tag::Tuple => "Tuple",
        Tag::Dict => "Dict",
        Tag::None | Tag::Object => "Link",
        _ => "Object",
    }
}

/// The end of the name of the host's routine that borrows an object with these tags, and the start of its arguments.
fn borrower(tags: Tags) -> String {
    match (tags - Tag::None).single() {
        Some(tag) if tags.has(Tag::None) => format!("optional(ptr @host.borrow.{tag:?}, "),
        tag => format!("{:?}(", tag.unwrap_or(Tag::None)),
    }
}
