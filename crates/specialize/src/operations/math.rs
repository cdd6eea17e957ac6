//! The builtins on numbers and the `math` module, where the machine has an instruction or C has the very function.

use augury_abi::Tag;
use augury_ir::generic::Comparison;
use augury_ir::shape::Form;
use augury_ir::typed::{FloatOp, IntOp, Kind, Op, Value};
use augury_runtime::number::libm;

use crate::state::Item;
use crate::{Flow, Specializer};

const OF_ONE_NUMBER: &[&str] = &[
    "abs",
    "float",
    "int",
    "round",
    "math.ceil",
    "math.degrees",
    "math.fabs",
    "math.floor",
    "math.isfinite",
    "math.isinf",
    "math.isnan",
    "math.radians",
    "math.sqrt",
    "math.trunc",
];

impl Specializer<'_, '_> {
    pub(crate) fn inline_math(&mut self, name: &str, args: &[Item]) -> Flow<Option<Item>> {
        let from_c = name.strip_prefix("math.").and_then(|name| libm::INLINED.iter().find(|known| known.0 == name));
        match (name, args) {
            ("min" | "max", [_, _, ..]) => {
                self.extreme(if name == "min" { Comparison::Less } else { Comparison::Greater }, args)
            }
            ("operator.index", &[arg]) if self.numbers(args)? == Some(false) => self.inline_math("int", &[arg]),
            ("divmod", &[left, right]) if self.numbers(args)? == Some(false) => {
                let (a, b) = (self.convert(left, Kind::Int), self.convert(right, Kind::Int));
                let (quotient, remainder) = self.divide_ints(a, b)?;
                Ok(Some(self.create(Form::Tuple, [quotient, remainder])))
            }
            (_, &[arg]) if OF_ONE_NUMBER.contains(&name) || from_c.is_some() => match (self.numbers(args)?, name) {
                (None, _) => Ok(None),
                (Some(true), "float") => Ok(Some(arg)),
                (Some(false), "int" | "round" | "math.floor" | "math.ceil" | "math.trunc") => {
                    Ok(Some(if self.is(arg, Tag::Int) { arg } else { self.convert(arg, Kind::Int).into() }))
                }
                (Some(false), "abs") => self.absolute_int(arg).map(|size| Some(size.into())),
                _ => {
                    let number = self.convert(arg, Kind::Float);
                    self.of_float(from_c.map_or(Err(name), |known| Ok(known.0)), number)
                        .map(|result| Some(result.into()))
                }
            },
            _ => Ok(None),
        }
    }

    fn absolute_int(&mut self, item: Item) -> Flow<Value> {
        let (number, zero) = (self.convert(item, Kind::Int), self.int(0));
        let (negated, is_negative) =
            (self.checked(IntOp::Subtract, zero, number)?, self.compare_with(Comparison::Less, number, 0));
        Ok(self.select(is_negative, negated, number))
    }

    /// `function` is C's name, or else Python's.
    fn of_float(&mut self, function: Result<&'static str, &str>, number: Value) -> Flow<Value> {
        let scaled = |this: &mut Self, factor: f64| {
            let factor = this.float(factor);
            this.float_op(FloatOp::Multiply, &[number, factor])
        };
        Ok(match function {
            // Python raises where C gives an infinity or a NaN for a finite number, and otherwise gives what C does.
            Ok(name) => {
                let result = self.emit(Op::Libm(name), &[number], Kind::Float);
                self.require_plain_result(name, number, result)?;
                result
            }
            Err("float") => number,
            Err("abs" | "math.fabs") => self.float_op(FloatOp::Abs, &[number]),
            Err("math.radians") => scaled(self, std::f64::consts::PI / 180.0),
            Err("math.degrees") => scaled(self, 180.0 / std::f64::consts::PI),
            Err("math.isnan") => self.compare(Comparison::NotEqual, number, number),
            Err("math.isfinite") => self.is_finite(number),
            Err("math.isinf") => {
                let (size, infinity) = (self.float_op(FloatOp::Abs, &[number]), self.float(f64::INFINITY));
                self.compare(Comparison::Equal, size, infinity)
            }
            Err("math.sqrt") => {
                self.require_root(number)?;
                self.float_op(FloatOp::Sqrt, &[number])
            }
            Err(name) => {
                let (size, limit) = (self.float_op(FloatOp::Abs, &[number]), self.float(2_f64.powi(63)));
                let fits = self.compare(Comparison::Less, size, limit);
                self.require_whole(number, fits)?;
                let whole = match name {
                    "round" => self.float_op(FloatOp::RoundToEven, &[number]),
                    "math.floor" => self.float_op(FloatOp::Floor, &[number]),
                    "math.ceil" => self.float_op(FloatOp::Ceil, &[number]),
                    _ => number,
                };
                self.emit(Op::Convert, &[whole], Kind::Int)
            }
        })
    }

    /// `min` or `max` of several numbers. The result is one of them, with its own type.
    fn extreme(&mut self, beats: Comparison, args: &[Item]) -> Flow<Option<Item>> {
        if let &[first, second] = args
            && let Some(wins) = self.compare_scalars(beats, &[second, first])?
        {
            self.unless(wins, None, |this| this.complete(first))?;
            return Ok(Some(second));
        }
        if let Some(best) = self.extreme_of_scalars(beats, args)? {
            return Ok(Some(best));
        }
        match (self.numbers(args)?, args) {
            (Some(false), _) if args.iter().all(|&arg| self.is(arg, Tag::Int)) => {
                let mut best = self.unwrap(args[0]);
                for &arg in &args[1..] {
                    let rival = self.unwrap(arg);
                    let wins = self.compare(beats, rival, best);
                    best = self.select(wins, rival, best);
                }
                Ok(Some(best.into()))
            }
            (Some(_), &[first, second]) => {
                let wins = self.compare_numbers(beats, second, first)?.expect("both are numbers");
                self.unless(wins, None, |this| this.complete(first))?;
                Ok(Some(second))
            }
            _ => Ok(None),
        }
    }
}
