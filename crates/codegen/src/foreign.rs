//! Calls of C functions.

use augury_abi::Element;
use augury_ir::typed::Value;

use crate::arithmetic::{stored, widen};
use crate::function::{Printer, line};

impl Printer<'_> {
    /// Any function may be variadic, and on x86-64 it does no harm to call one as if it were. An int is passed as a whole
    /// word, which has the sign or the zeros that the callee may count on.
    pub fn call_c(&mut self, parameters: &[Element], element: Element, detaches: bool, args: &[Value], result: Value) {
        let (mut types, mut passed) = (String::new(), Vec::new());
        for (&parameter, &arg) in parameters.iter().zip(&args[1..]) {
            let word = self.words(arg).concat();
            let (kind, word) = match parameter {
                Element::Bool => ("i64", self.temporary(format!("zext i1 {word} to i64"))),
                _ if parameter.is_float() => (stored(parameter).0, self.narrow(parameter, 1, &word)),
                _ => ("i64", word),
            };
            types += &format!("{kind}, ");
            passed.push(format!("{kind} {word}"));
        }
        let address = self.words(args[0]).concat();
        let function = self.temporary(format!("inttoptr i64 {address} to ptr"));
        if detaches {
            line!(self, "call void @augury.detach(ptr %machine)");
        }
        let given = self.temporary(format!(
            "call {} ({types}...) {function}({}) nounwind",
            stored(element).0,
            passed.join(", ")
        ));
        if detaches {
            line!(self, "call void @augury.attach(ptr %machine)");
        }
        line!(self, "%{result} = {}", widen(element, 1, &given));
    }
}
