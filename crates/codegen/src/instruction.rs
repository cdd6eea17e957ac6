//! One instruction.

use std::mem::offset_of;

use augury_abi::{FUEL, Machine, Tag, flag};
use augury_ir::typed::{FloatOp, FunctionId, Instruction, IntOp, Kind, Op, Shortcut, Value};

use crate::function::{Printer, definitions, line, return_type, types};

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
            Op::Poll => {
                line!(
                    self,
                    "store i64 {FUEL}, ptr %fuel\n  %{}.status = call i32 @augury.poll(ptr %machine, ptr %out)",
                    result()
                );
                self.load(result(), "%out");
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
        let kind = args.first().map(|&arg| self.function.kind(arg));
        let (of, all) = (kind.map_or("", |kind| types(kind)[0]), words.join(", "));
        let floats = || words.iter().map(|word| format!("double {word}")).collect::<Vec<_>>().join(", ");
        match *op {
            Op::Int(op) => format!("{} {of} {all}", int_mnemonic(op)),
            Op::Overflows(op) => {
                let intrinsic = format!("{{i64, i1}} @llvm.s{}.with.overflow.i64", int_mnemonic(op));
                self.declarations.insert(format!("declare {intrinsic}(i64, i64)"));
                format!(
                    "extractvalue {{i64, i1}} {}, 1",
                    self.temporary(format!("call {intrinsic}(i64 {}, i64 {})", words[0], words[1]))
                )
            }
            Op::Float(op) => match float_mnemonic(op) {
                Ok(mnemonic) => format!("{mnemonic} double {all}"),
                Err(intrinsic) => {
                    self.declarations.insert(format!("declare double @llvm.{intrinsic}.f64(double)"));
                    format!("call double @llvm.{intrinsic}.f64({})", floats())
                }
            },
            // Under this name LLVM does not know the function, and so cannot replace it by one that rounds differently.
            Op::Libm(name) => {
                self.declarations.insert(format!(
                    "declare double @libm.{name}({}) nounwind willreturn memory(none)",
                    vec!["double"; args.len()].join(", ")
                ));
                format!("call double @libm.{name}({})", floats())
            }
            Op::Compare(comparison) => match kind {
                Some(Kind::Float) => {
                    format!("fcmp {} double {all}", ["olt", "ole", "oeq", "une", "ogt", "oge"][comparison as usize])
                }
                Some(Kind::Bool) => {
                    format!("icmp {} i1 {all}", ["ult", "ule", "eq", "ne", "ugt", "uge"][comparison as usize])
                }
                _ => format!("icmp {} i64 {all}", ["slt", "sle", "eq", "ne", "sgt", "sge"][comparison as usize]),
            },
            Op::Below => format!("icmp ult i64 {all}"),
            Op::Select => {
                format!("select i1 {}, {kind} {}, {kind} {}", words[0], words[1], words[2], kind = types(result)[0])
            }
            Op::Convert => match (kind, result) {
                (Some(Kind::Float), _) => format!("fptosi double {all} to i64"),
                (Some(Kind::Int), _) => format!("sitofp i64 {all} to double"),
                (_, Kind::Int) => format!("zext i1 {all} to i64"),
                _ => format!("uitofp i1 {all} to double"),
            },
            Op::Bits if result == Kind::Bool => format!("icmp ne i64 {}, 0", words[1]),
            Op::Bits => format!("bitcast i64 {} to {}", words[1], types(result)[0]),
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
            Op::IsText(ref text) => {
                let (name, escaped): (String, String) =
                    text.iter().map(|byte| (format!("{byte:02x}"), format!("\\{byte:02X}"))).unzip();
                self.declarations
                    .insert(format!("@text.{name} = private constant [{} x i8] c\"{escaped}\"", text.len()));
                format!("call i1 @is.text(i64 {}, i64 {}, ptr @text.{name}, i64 {})", words[0], words[1], text.len())
            }
            Op::Recheck => {
                let [checked_at, epoch] = [offset_of!(Machine, checked_at), offset_of!(Machine, epoch)]
                    .map(|offset| self.address("%machine", offset));
                format!("call i1 @recheck(ptr %machine, ptr {checked_at}, ptr {epoch})")
            }
            Op::Spend(cost) => format!("icmp slt i64 {}, 0", self.count_down("%fuel", cost)),
            Op::Stress => {
                let counter = self.address("%machine", offset_of!(Machine, guards_left));
                format!("icmp ne i64 {}, 0", self.count_down(&counter, 1))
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
            _ => unreachable!("{op:?} is not an expression"),
        }
    }

    fn count_down(&mut self, counter: &str, amount: u32) -> String {
        let old = self.temporary(format!("load i64, ptr {counter}"));
        let new = self.temporary(format!("sub i64 {old}, {amount}"));
        line!(self, "store i64 {new}, ptr {counter}");
        new
    }

    fn wrap(&mut self, tag: Tag, raw: Value, result: Value) {
        let word = self.typed_words(&[raw]).concat();
        line!(self, "%{result}.b = {} {word} to i64", if tag == Tag::Bool { "zext" } else { "bitcast" });
        let both = if tag == Tag::Float {
            self.temporary(format!("call {{i64, ptr}} @wrap.float({word})"))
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
            Shortcut::Item(Some(tag)) => format!("HostedItem(ptr @host.{tag:?}, "),
            Shortcut::Entry(tag) => format!("Entry(ptr @host.{tag:?}, "),
            Shortcut::Item(None) => "Item(".into(),
            _ => format!("{shortcut:?}("),
        };
        // Where `dict.get` finds its key, the default does not matter.
        let taken = if matches!(shortcut, Shortcut::Entry(_)) { &words[..6] } else { &words };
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

fn int_mnemonic(op: IntOp) -> &'static str {
    match op {
        IntOp::Add => "add",
        IntOp::Subtract => "sub",
        IntOp::Multiply => "mul",
        IntOp::Divide => "sdiv",
        IntOp::Remainder => "srem",
        IntOp::DivideUnsigned => "udiv",
        IntOp::And => "and",
        IntOp::Or => "or",
        IntOp::Xor => "xor",
        IntOp::ShiftLeft => "shl",
        IntOp::ShiftRight => "ashr",
    }
}

/// LLVM's instruction, or else its intrinsic.
fn float_mnemonic(op: FloatOp) -> Result<&'static str, &'static str> {
    match op {
        FloatOp::Add => Ok("fadd"),
        FloatOp::Subtract => Ok("fsub"),
        FloatOp::Multiply => Ok("fmul"),
        FloatOp::Divide => Ok("fdiv"),
        FloatOp::Negate => Ok("fneg"),
        FloatOp::Abs => Err("fabs"),
        FloatOp::Sqrt => Err("sqrt"),
        FloatOp::Floor => Err("floor"),
        FloatOp::Ceil => Err("ceil"),
        FloatOp::RoundToEven => Err("roundeven"),
    }
}
