//! The operations of typed SSA.

use augury_abi::{Element, Field, Seat, Tag, Tags};

use super::FunctionId;
use crate::generic::Comparison;
use crate::unit::{ConstantId, RequestId};

/// The operations down to [`Op::Store`] work on lanes as well.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// On two ints, wrapping around. `And`, `Or` and `Xor` take two bools as well.
    Int(IntOp),
    /// Whether an addition, subtraction or multiplication leaves 64 bits.
    Overflows(IntOp),
    Float(FloatOp),
    /// A function of the process's C library, on floats.
    Libm(&'static str),
    /// Of two ints, two bools or two floats. A NaN is unequal to everything.
    Compare(Comparison),
    /// Whether the first int is less than the second, both taken as unsigned.
    Below,
    /// `(condition, yes, no)`, on values that are not tagged.
    Select,
    /// From one of int, float and bool to the kind of the result. A float must be in range, and is truncated.
    Convert,
    /// Wraps an int, or rounds a float, to what this element holds.
    Narrow(Element),
    /// The bits of an int as a float, or the reverse.
    Reinterpret,
    IsFinite,
    /// `(index, length)`: an index that may count from the end, as one that counts from the start.
    FromStart,
    /// What C's `pow` gives for the exponent 2, which is not always the product.
    Square,
    /// NumPy's own loop over doubles, for the ufunc with this index.
    Ufunc(u32),
    /// `(owner, address)`, and perhaps a mask. Lanes have an address each, or one for the first and a distance in
    /// elements to the next.
    Load(Element, i8),
    /// `(owner, address, value)`, and perhaps a mask.
    Store(Element, i8),

    /// `(owner, address, fields...)`: stores one record for each lane, side by side.
    StoreRecords(Element),
    /// `(owner, address, count, stride)`: the sum of some floats, as NumPy takes it.
    PairwiseSum(Element),

    /// Starts to bring an address into the cache. It need not be one that can be read.
    Prefetch,
    /// Lanes that hold the arguments in turn, or all the only one.
    Pack,
    Lane(u8),
    /// Combines all lanes by an addition or a logical operation, in any order.
    Combine(IntOp),

    /// Gives an int, float or bool this tag. A NaN gets an identity.
    Wrap(Tag),
    /// The second word of a tagged value, as the kind of the result.
    Bits,
    /// The upper 48 bits of the first word.
    Payload,
    HasTag(Tags),
    /// Whether two tagged values are the same CPython object.
    SameObject,
    /// `(value, class)`: whether a tagged value is an object of exactly that class.
    HasClass,
    /// Whether a tagged value is a string of these bytes.
    IsText(Vec<u8>),
    /// The code of a tagged value's species, or zero.
    Species,
    Field(Field),
    /// The address of the attributes of an instance, or zero if they have moved into a dict.
    Attributes,
    /// The word at this offset from an address, or from the owner of a tagged value.
    Word(u32),
    /// Whether an address, which may be zero, is that of an object that [`Op::Borrow`] can read with these tags.
    CanBorrow(Tags),
    /// `(address, holder)`: the value of that object. It has one tag, and perhaps `None`'s besides. Unlike any other
    /// operation it takes no reference, until counting references has found that it needs one.
    Borrow(Tags),
    /// What a slot of the table of constants holds now.
    LoadSlot(ConstantId),

    /// `(address, arguments...)`: calls a C function. With `detaches`, the GIL is let go of meanwhile.
    CallC {
        parameters: Vec<Element>,
        result: Element,
        detaches: bool,
    },

    /// Calls the model with this index. It can fail, and so can the next three.
    Model {
        index: u32,
        name: &'static str,
        shortcut: Option<Shortcut>,
        has_effect: bool,
    },
    /// After a failure, its result is the exception, or absent.
    Request(RequestId),
    /// `frames` is how many of Python's frames the caller stands for.
    Call {
        function: FunctionId,
        frames: u32,
    },
    /// Handles signals, offers the GIL to other threads and checks the assumptions. It fails as a request does, and also
    /// if one of its arguments, which are arrays, has been reshaped. With `detaches`, it goes on without the GIL.
    Poll {
        detaches: bool,
    },
    /// Takes the GIL back, if a poll has let go of it.
    Attach,
    /// Whether the assumptions hold. They are checked only if Python may have run since the last time.
    Recheck,
    /// The status of the operation that gave the argument: zero, or how it failed.
    Status,
    /// Spends this much fuel, perhaps times its argument, and tells whether it has run out, so that it is time to poll.
    Spend(u32),
    /// Whether there is room for another native call.
    CanCall,
    /// Whether the stress mode wants this guard to fail.
    Stress,

    /// Keeps its arguments alive until here.
    Keep,
    /// Says that the operation that was to give its argument has given nothing, so there is nothing to release.
    Forget,
    Retain,
    Release,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum IntOp {
    Add,
    Subtract,
    Multiply,
    /// Rounds towards zero. The divisor is not zero, and the quotient fits.
    Divide,
    /// Has the sign of the dividend. As for `Divide`.
    Remainder,
    DivideUnsigned,
    /// It differs from `Multiply` only in when it overflows.
    MultiplyUnsigned,
    And,
    Or,
    Xor,
    /// By less than 64.
    ShiftLeft,
    ShiftRight,
    ShiftRightUnsigned,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FloatOp {
    Add,
    Subtract,
    Multiply,
    Divide,
    Negate,
    Abs,
    Sqrt,
    Floor,
    Ceil,
    Truncate,
    RoundToEven,
}

/// The usual case of a model, emitted inline. The model is called for the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Shortcut {
    /// Of a list or a tuple.
    Length,
    /// `(list or tuple, index)`. With a tag, the items may be in a CPython object, and mostly have that tag.
    Item(Option<Tag>),
    /// `(dict, string)`, where both are CPython objects and the value mostly has this tag.
    Entry(Tag),
    /// `(instance, name, seat)`, where the value mostly has this tag.
    Attribute(Seat, Tag),
    /// `(native list, index, value)`
    Store,
    /// `(native list, value)`
    Append,
    /// Of two strings.
    TextEqual,
    /// The remaining ones are for ASCII strings.
    TextLength,
    /// `(text, index)`
    Character,
    /// `(text, the index after it)`
    CharacterBefore,
    /// `(text, start, stop, None)`
    TextSlice,
    /// `ord` of one character.
    Ordinal,
    /// `int` of one digit.
    Digit,
}

impl Op {
    /// Whether its result depends on nothing but the words of its arguments.
    pub fn is_pure(&self) -> bool {
        use Op::*;
        matches!(self, Int(_) | Overflows(_) | Float(_) | Libm(_) | Compare(_) | Below | Select | Convert | Narrow(_))
            || matches!(self, Reinterpret | IsFinite | FromStart | Square | Ufunc(_) | Pack | Lane(_) | Combine(_))
            || matches!(self, Bits | Payload | HasTag(_) | SameObject)
    }

    /// Whether it must run even if nothing uses its result.
    pub fn has_effect(&self) -> bool {
        match self {
            Op::Model { has_effect, .. } => *has_effect,
            Op::CallC { .. } => true,
            Op::Request(_) | Op::Call { .. } | Op::Poll { .. } | Op::Recheck | Op::Spend(_) | Op::Stress => true,
            Op::Store(..) | Op::StoreRecords(_) | Op::Prefetch | Op::Attach => true,
            Op::Keep | Op::Forget | Op::Retain | Op::Release => true,
            _ => false,
        }
    }
}
