//! The operations that vectors lack, as others that give the same on the values that a check lets through.

use augury_ir::typed::{FloatOp, IntOp, Kind, Op, Value};
use augury_ir::unit::Literal;

use super::builder::Builder;

/// Added to a whole number below [`EXACT`], it leaves that number in the low bits of the float.
const SHIFTER: f64 = (3_u64 << 51) as f64;
const EXACT: i64 = 1 << 51;

impl Builder<'_> {
    /// An operation on values that may not have been checked yet, so that a division could trap.
    pub fn compute_safely(&mut self, op: &Op, args: &[Value], kind: Kind) -> Value {
        let Op::Int(division @ (IntOp::Divide | IntOp::Remainder | IntOp::DivideUnsigned)) = *op else {
            return self.compute(op.clone(), args, kind);
        };
        let (could_trap, one) =
            (self.is_within(args[1], if division == IntOp::DivideUnsigned { 0 } else { -1 }, 1), self.int(1));
        let divisor = self.select(could_trap, one, args[1]);
        self.op(division, args[0], divisor)
    }

    /// An operation of which some argument has lanes. `needs` gets the conditions under which it is right.
    pub fn compute_in_lanes(&mut self, op: &Op, args: &[Value], kind: Kind, needs: &mut Vec<Value>) -> Value {
        match (op, self.function.kind(args[0]).scalar()) {
            (Op::Convert, Kind::Int) => self.as_float(args[0], needs),
            (Op::Convert, Kind::Float) => {
                let (size, limit) =
                    (self.float(FloatOp::Abs, args), self.literal(Literal::Float((EXACT as f64).to_bits())));
                needs.push(self.compare(augury_ir::generic::Comparison::Less, size, limit));
                let whole = self.float(FloatOp::Truncate, args);
                self.as_int(whole)
            }
            // A quotient that is not whole is too far from one that is to be rounded to it.
            (Op::Int(division @ (IntOp::Divide | IntOp::Remainder)), _) => {
                let [a, b] = [args[0], args[1]].map(|arg| self.as_float(arg, needs));
                let ratio = self.float(FloatOp::Divide, &[a, b]);
                let mut result = self.float(FloatOp::Truncate, &[ratio]);
                if *division == IntOp::Remainder {
                    let whole = self.float(FloatOp::Multiply, &[result, b]);
                    result = self.float(FloatOp::Subtract, &[a, whole]);
                }
                self.as_int(result)
            }
            (&Op::Overflows(op @ (IntOp::Add | IntOp::Subtract)), _) => {
                let result = self.op(op, args[0], args[1]);
                let flipped = self.op(IntOp::Xor, args[0], result);
                let other = self.op(IntOp::Xor, args[1], if op == IntOp::Add { result } else { args[0] });
                let both = self.op(IntOp::And, flipped, other);
                self.is_negative(both)
            }
            (&Op::Overflows(op), _) => {
                for (&factor, &other) in args
                    .iter()
                    .zip(args.iter().rev())
                    .filter(|(it, _)| self.known_int(**it).is_none())
                    .collect::<Vec<_>>()
                {
                    let most = |other: i64| {
                        if other < 0 && op != IntOp::Multiply { 1 } else { i64::MAX / other.saturating_abs().max(2) }
                    };
                    let most = self.known_int(other).map_or(1 << 31, most);
                    needs.push(self.is_within(factor, if op == IntOp::Multiply { 1 - most } else { 0 }, most));
                }
                self.literal(Literal::Bool(false))
            }
            _ => self.compute(op.clone(), args, kind),
        }
    }

    fn float(&mut self, op: FloatOp, args: &[Value]) -> Value {
        self.compute(Op::Float(op), args, Kind::Float)
    }

    fn as_float(&mut self, int: Value, needs: &mut Vec<Value>) -> Value {
        needs.push(self.is_within(int, -EXACT, EXACT));
        let (bits, shifter) =
            (self.with(IntOp::Add, int, SHIFTER.to_bits() as i64), self.literal(Literal::Float(SHIFTER.to_bits())));
        let shifted = self.compute(Op::Reinterpret, &[bits], Kind::Float);
        self.float(FloatOp::Subtract, &[shifted, shifter])
    }

    fn as_int(&mut self, whole: Value) -> Value {
        let shifter = self.literal(Literal::Float(SHIFTER.to_bits()));
        let shifted = self.float(FloatOp::Add, &[whole, shifter]);
        let bits = self.compute(Op::Reinterpret, &[shifted], Kind::Int);
        self.with(IntOp::Subtract, bits, SHIFTER.to_bits() as i64)
    }
}
