//! Calls: NumPy's functions and methods, and the builtins on arrays and on numbers with a species.

use augury_abi::{Container, Element, Species, Tag};
use augury_ir::generic::Binary;
use augury_ir::typed::FloatOp;
use augury_objects::species::numpy;

use super::attributes::is_complex;
use super::expressions::{Expression, Term};
use super::numbers::{Class, Number};
use super::reductions::Reduction;
use super::ufuncs::{Manner, Ufunc};
use crate::calls::Arguments;
use crate::state::Item;
use crate::{Flow, Specializer};

/// The methods of arrays that have an inline form.
pub(super) const METHODS: &[&str] = &["all", "any", "astype", "copy", "fill", "max", "mean", "min", "sum"];

impl Specializer<'_, '_> {
    /// The result of a call of `name`, if it has an inline form for these arguments.
    pub(crate) fn call_on_species(
        &mut self,
        name: &str,
        Arguments { items, keywords }: &Arguments,
    ) -> Flow<Option<Item>> {
        if self.path.is_past_inline {
            return Ok(None);
        }
        let has_species = items.iter().any(|&item| self.may_have_species(item));
        let reduction = name.strip_prefix("numpy.").or(name.strip_prefix("object.")).and_then(Reduction::named);
        if let Some(reduction) = reduction.filter(|_| has_species && (keywords.is_empty() || *keywords == ["axis"])) {
            let is_array = items.len() > keywords.len() && matches!(self.species(items[0])?, Some(Species::Array(_)));
            return if is_array { self.reduce(reduction, items) } else { Ok(None) };
        }
        match (name.split_once('.'), &items[..]) {
            (Some(("numpy", function)), _) if keywords.is_empty() || *keywords == ["dtype"] => {
                self.call_numpy(function, items, !keywords.is_empty())
            }
            _ if !keywords.is_empty() => Ok(None),
            (Some(("augury", "Vec4")), [_, _, _, _]) => self.new_vector(items),
            (None, &[real, imag]) if name == "complex" => self.new_complex(real, imag),
            (Some(("object", method)), _) if has_species => self.call_method(method, items),
            (_, &[item]) if has_species => self.call_builtin(name, item),
            _ => Ok(None),
        }
    }

    fn new_complex(&mut self, real: Item, imag: Item) -> Flow<Option<Item>> {
        let mut parts = Vec::new();
        for item in [real, imag] {
            let number = self.number_like(item, Element::Float64)?;
            parts.extend(number.map_or(Ok(None), |number| self.cast(number, Element::Float64, false))?);
        }
        let ([real, imag], class) = (&parts[..], Class { element: Element::Complex128, is_weak: true }) else {
            return Ok(None);
        };
        Ok(Some(self.number_as_item(Number { class, real: real.real, imag: Some(imag.real) })))
    }

    fn call_builtin(&mut self, name: &str, item: Item) -> Flow<Option<Item>> {
        match (name, self.species(item)?) {
            (_, Some(Species::Array(layout))) if matches!(layout.container, Container::Single(_)) => Ok(None),
            ("len", Some(Species::Array(_))) => Ok(Some(self.lengths_of(item)?[0].into())),
            ("abs", Some(Species::Array(_))) => self.apply_to_arrays(Ufunc::Absolute, &[item]),
            ("abs", _) => self.operate_on_numbers(Ufunc::Absolute, &[item]),
            _ if !matches!(name, "float" | "int" | "round") && !name.starts_with("math.") => Ok(None),
            _ => {
                let is_taken = |number: &Number| !number.class.is_weak && number.imag.is_none();
                let Some(number) = self.number(item)?.filter(is_taken) else { return Ok(None) };
                // Only the double inherits the methods that these call.
                let is_own = matches!(name, "round" | "math.floor" | "math.ceil" | "math.trunc");
                let element = match number.class.element {
                    element if is_own && element != Element::Float64 => return Ok(None),
                    element if name == "int" && !element.is_float() => Element::Int64,
                    _ => Element::Float64,
                };
                let plain = self.cast(number, element, false)?.expect("it is not complex").real;
                let plain = if name == "float" { self.copy_of(plain) } else { plain };
                self.inline_math(name, &[plain.into()])
            }
        }
    }

    fn call_method(&mut self, name: &str, items: &[Item]) -> Flow<Option<Item>> {
        match (name, items, self.known_species(items[0])) {
            ("conjugate", &[item], Some(species)) if is_complex(species) => {
                let number = self.number(item)?.expect("it is complex");
                let imag = number.imag.map(|imag| self.float_op(FloatOp::Negate, &[imag]));
                Ok(Some(self.number_as_item(Number { imag, ..number })))
            }
            ("copy", &[array], Some(Species::Array(layout))) => {
                self.apply_to_arrays(Ufunc::Cast(layout.element), &[array])
            }
            ("astype", &[array, dtype], Some(Species::Array(_))) => match self.element_named_by(dtype) {
                Some(element) => self.apply_to_arrays(Ufunc::Cast(element), &[array]),
                None => Ok(None),
            },
            ("fill", &[array, value], Some(Species::Array(_))) if self.number(value)?.is_some() => {
                let array = self.array(array)?.filter(|array| self.may_write(array));
                array.map_or(Ok(None), |array| self.assign(&array, value))
            }
            _ => Ok(None),
        }
    }

    fn call_numpy(&mut self, name: &str, items: &[Item], names_dtype: bool) -> Flow<Option<Item>> {
        if numpy::descriptor(self.py, Element::Bool).is_none() {
            return Ok(None);
        }
        let needed = match name {
            "zeros" | "empty" | "ones" | "zeros_like" | "empty_like" | "ones_like" | "array" => 1,
            "full" | "full_like" => 2,
            "arange" => items.len() - usize::from(names_dtype),
            _ if names_dtype => return Ok(None),
            _ => return self.call_ufunc(name, items),
        };
        let element = match items.get(needed..) {
            Some([]) if !names_dtype => None,
            Some(&[dtype]) if self.element_named_by(dtype).is_some() => self.element_named_by(dtype),
            _ => return Ok(None),
        };
        match name {
            _ if !self.may_make_arrays() => Ok(None),
            "arange" if element.is_none_or(|element| element == Element::Int64) => self.arange(&items[..needed]),
            "arange" => Ok(None),
            "array" => self.array_of(items[0], element),
            _ => self.filled(name, &items[..needed], element),
        }
    }

    fn call_ufunc(&mut self, name: &str, items: &[Item]) -> Flow<Option<Item>> {
        let mut has_array = false;
        for &item in items {
            has_array |= matches!(self.species(item)?, Some(Species::Array(_)));
        }
        let cast = Element::ALL.into_iter().find(|element| element.name() == name).map(|it| (Ufunc::Cast(it), 1));
        match (Ufunc::named(name).or(cast).filter(|&(_, count)| count == items.len()), items) {
            (Some((Ufunc::Cast(_), _)), _) if has_array => Ok(None),
            (Some((ufunc, _)), _) if has_array => self.apply_to_arrays(ufunc, items),
            // Of numbers, `where` makes an array with no axes. A double that is given its own class may be given back.
            (None | Some((Ufunc::Where, _)), _) => Ok(None),
            (Some((Ufunc::Cast(Element::Float64), _)), &[item]) if self.likely_tags(item).has(Tag::Float64) => Ok(None),
            (Some((ufunc, _)), _) => {
                let Some(numbers) = self.operands(items)? else { return Ok(None) };
                Ok(self.apply_to_numbers(ufunc, &numbers, Manner::Ufunc)?.map(|number| self.number_as_item(number)))
            }
        }
    }

    /// What a constant means as a `dtype`.
    fn element_named_by(&self, item: Item) -> Option<Element> {
        match (self.builtin_name(item).as_deref(), self.known_text(item)) {
            (Some("bool"), _) => Some(Element::Bool),
            (Some("int"), _) => Some(Element::Int64),
            (Some("float"), _) => Some(Element::Float64),
            (Some("complex"), _) => Some(Element::Complex128),
            (_, Some(name)) => Element::ALL.into_iter().find(|element| element.name() == name),
            _ => numpy::element_named_by(&self.constant(item)?.1),
        }
    }

    /// `zeros`, `full_like` and their kin.
    fn filled(&mut self, name: &str, items: &[Item], mut element: Option<Element>) -> Flow<Option<Item>> {
        let lengths = if name.ends_with("_like") {
            let Some(model) = self.expression(items[0])? else { return Ok(None) };
            element = element.or(Some(model.class.element));
            Some(model.lengths)
        } else {
            let lengths = self.fixed_items(items[0]).unwrap_or(vec![items[0]]);
            lengths.into_iter().map(|length| self.index(length)).collect::<Flow<_>>()?
        };
        let Some(lengths) = lengths.filter(|lengths: &Vec<_>| (1..32).contains(&lengths.len())) else {
            return Ok(None);
        };
        lengths.iter().try_for_each(|&length| self.expect_between(length, 0, i64::MAX))?;
        let value = match items {
            &[_, value] => self.number(value)?,
            _ if name.starts_with("ones") => Some(Number::new(Element::Float64, self.float(1.0))),
            _ => {
                let array = self.new_array(element.unwrap_or(Element::Float64), &lengths, name.starts_with("zeros"))?;
                return Ok(Some(self.whole(array)));
            }
        };
        let value = value.map_or(Ok(None), |value| self.cast(value, element.unwrap_or(value.class.element), false))?;
        Ok(value.map(|value| self.put_off(Expression { lengths, ..value.into() }, &[])))
    }

    /// Of ints.
    fn arange(&mut self, items: &[Item]) -> Flow<Option<Item>> {
        if !(1..=3).contains(&items.len())
            || self.numbers(items)?.is_none()
            || !items.iter().all(|&it| self.is(it, Tag::Int))
        {
            return Ok(None);
        }
        let range = self.range(items)?.expect("they are ints");
        let bounds = self.parts(range).expect("a range is virtual").2;
        // NumPy finds the length in floating point.
        let numbers: Vec<_> = bounds.iter().map(|&bound| Number::new(Element::Int64, self.unwrap(bound))).collect();
        numbers.iter().try_for_each(|number| self.expect_between(number.real, -1 << 50, 1 << 50))?;
        let lengths = vec![self.range_length(&bounds)?];
        let mut expression = Some(Expression::new(Term::Position, Element::Int64, lengths));
        for (operator, number) in [(Binary::Multiply, numbers[2]), (Binary::Add, numbers[0])] {
            let combine = |it| self.combine_expressions(Ufunc::Binary(operator), vec![it, number.into()]);
            expression = expression.map_or(Ok(None), combine)?;
        }
        Ok(expression.map(|expression| self.put_off(expression, &[])))
    }

    /// `array` of a few numbers that are written out.
    fn array_of(&mut self, source: Item, element: Option<Element>) -> Flow<Option<Item>> {
        let Some(items) = self.fixed_items(source).filter(|items| !items.is_empty()) else { return Ok(None) };
        let Some(numbers) = items.into_iter().map(|item| self.number(item)).collect::<Flow<Option<Vec<_>>>>()? else {
            return Ok(None);
        };
        let own = || numbers.iter().map(|number| number.class.element).reduce(Element::promoted);
        let element = element.or_else(own).expect("there is a number");
        let Some(numbers) =
            numbers.iter().map(|&it| self.cast(it, element, false)).collect::<Flow<Option<Vec<_>>>>()?
        else {
            return Ok(None);
        };
        let length = self.int(numbers.len() as i64);
        let array = self.new_array(element, &[length], false)?;
        for (index, number) in (0..).zip(numbers) {
            let address = self.add_int(array.data, index * element.size());
            self.store(&array, address, number);
        }
        Ok(Some(self.whole(array)))
    }
}
