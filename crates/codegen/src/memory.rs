//! Loads and stores of the items of arrays. Neither assumes any alignment.

use augury_abi::Element;
use augury_ir::typed::Value;

use crate::arithmetic::{shuffle, shuffle_two, stored, widen};
use crate::function::{Printer, in_lanes, line};

/// Some lanes in memory.
struct Place {
    /// A pointer, or one for each lane.
    pointers: String,
    /// The type of all that is read or written, and how an intrinsic's name ends for it.
    of: String,
    suffix: String,
    mask: Option<String>,
    is_scattered: bool,
}

impl Printer<'_> {
    /// Lanes that lie some elements apart are read with all that is between them.
    pub fn load_element(&mut self, element: Element, distance: i8, args: &[Value], result: Value) {
        let lanes = self.function.kind(result).lanes();
        let Place { pointers, of, suffix, mask, is_scattered } =
            self.place(element, distance, lanes, args[0], args.get(1));
        let load = match mask {
            Some(mask) => {
                let name = format!("masked.{}.{suffix}", if is_scattered { "gather" } else { "load" });
                self.intrinsic(&of, &name, &[pointers, "i32 1".into(), mask, format!("{of} zeroinitializer")])
            }
            None => format!("load {of}, {pointers}, align 1"),
        };
        let mut loaded = self.temporary(load);
        if !matches!(distance, 0 | 1) {
            loaded = self.temporary(shuffle(&of, &loaded, positions(distance, lanes)));
        }
        line!(self, "%{result} = {}", widen(element, lanes, &loaded));
    }

    /// The distance is 1 or -1, unless each lane has an address.
    pub fn store_element(&mut self, element: Element, distance: i8, args: &[Value]) {
        let (lanes, word) = (self.function.kind(args[1]).lanes(), self.words(args[1]).concat());
        let Place { pointers, of, suffix, mask, is_scattered } =
            self.place(element, distance, lanes, args[0], args.get(2));
        let mut word = self.narrow(element, lanes, &word);
        if distance < 0 {
            word = self.temporary(shuffle(&of, &word, positions(distance, lanes)));
        }
        let Some(mask) = mask else { return line!(self, "store {of} {word}, {pointers}, align 1") };
        let name = format!("masked.{}.{suffix}", if is_scattered { "scatter" } else { "store" });
        let call = self.intrinsic("void", &name, &[format!("{of} {word}"), pointers, "i32 1".into(), mask]);
        line!(self, "{call}");
    }

    pub fn store_records(&mut self, element: Element, address: Value, fields: &[Value]) {
        let (lanes, count) = (self.function.kind(fields[0]).lanes(), fields.len());
        let [one, two] = [lanes, 2 * lanes].map(|lanes| in_lanes(stored(element).0, lanes));
        let mut words = Vec::new();
        for &field in fields {
            let word = self.words(field).concat();
            words.push(self.narrow(element, lanes, &word));
        }
        words.resize(4, "poison".into());
        let pairs =
            [0, 2].map(|at| self.temporary(shuffle_two(&one, &words[at], &words[at + 1], 0..2 * usize::from(lanes))));
        let order = (0..count * usize::from(lanes)).map(|at| at % count * usize::from(lanes) + at / count);
        let records = self.temporary(shuffle_two(&two, &pairs[0], &pairs[1], order));
        let address = self.words(address).concat();
        let pointer = self.temporary(format!("inttoptr i64 {address} to ptr"));
        line!(self, "store {} {records}, ptr {pointer}, align 1", in_lanes(stored(element).0, lanes * count as u8));
    }

    fn place(&mut self, element: Element, distance: i8, lanes: u8, address: Value, mask: Option<&Value>) -> Place {
        let (count, mut word) = (self.function.kind(address).lanes(), self.typed_words(&[address]).concat());
        let (is_scattered, span) = (count > 1, (lanes - 1) * distance.unsigned_abs().max(1) + 1);
        if distance < 0 {
            word = format!("i64 {}", self.temporary(format!("sub {word}, {}", i64::from(span - 1) * element.size())));
        }
        let (pointer, bits) = (in_lanes("ptr", count), in_lanes("i1", lanes));
        let pointers = format!("{pointer} {}", self.temporary(format!("inttoptr {word} to {pointer}")));
        let mut mask = mask.map(|&mask| self.words(mask).concat());
        if distance < 0 {
            mask = mask.map(|mask| self.temporary(shuffle(&bits, &mask, positions(distance, lanes))));
        }
        let mask = mask.or(is_scattered.then(|| "splat (i1 true)".into())).map(|mask| format!("{bits} {mask}"));
        let (scalar, name) = stored(element);
        let suffix = format!("v{lanes}{name}.{}p0", if is_scattered { format!("v{lanes}") } else { String::new() });
        Place { pointers, of: in_lanes(scalar, span), suffix, mask, is_scattered }
    }
}

/// Where each lane is, among the elements from the lowest to the highest.
fn positions(distance: i8, lanes: u8) -> impl Iterator<Item = usize> {
    let place = move |lane| usize::from(if distance < 0 { lanes - 1 - lane } else { lane } * distance.unsigned_abs());
    (0..lanes).map(place)
}
