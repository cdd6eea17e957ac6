//! The builtins that make or read virtual objects.

use augury_abi::{Failure, Tag};
use augury_ir::generic::{Comparison, Display, Op};
use augury_ir::shape::{Form, View};
use augury_ir::typed::Kind;
use augury_ir::unit::Origin;

use super::iteration::MAPPINGS;
use crate::calls::Arguments;
use crate::state::Item;
use crate::{Flow, Specializer};

impl Specializer<'_, '_> {
    /// The result of a call of the builtin `name`, if it has an inline form for these arguments.
    pub(crate) fn inline_builtin(
        &mut self,
        name: &str,
        Arguments { items, keywords }: &Arguments,
    ) -> Flow<Option<Item>> {
        match (name, &items[..]) {
            ("enumerate", &[iterable, start]) if *keywords == ["start"] => self.enumerate(iterable, start),
            ("str.format", &[template, ref values @ ..])
                if !keywords.is_empty()
                    && keywords.iter().all(|keyword| !keyword.contains(',') && !keyword.is_empty()) =>
            {
                let args = [&[template, self.text(&keywords.join(","))], values].concat();
                self.hand_over(|this| this.by_model("str.format_named", &args))
            }
            ("dict", values) if keywords.len() == values.len() => Ok(self.dict_of_keywords(keywords, values)),
            ("dict.update", &[dict, ref values @ ..]) if keywords.len() == values.len() => {
                match self.dict_of_keywords(keywords, values) {
                    Some(more) => self.hand_over(|this| this.add_all_to_display(Display::Dict, dict, more)),
                    None => Ok(None),
                }
            }
            _ if !keywords.is_empty() => Ok(None),

            ("range" | "augury.prange", [_] | [_, _] | [_, _, _]) => self.range(items),
            ("iter", &[iterable]) => self.iterator_over(iterable),
            ("reversed", &[sequence]) => self.reversed(sequence),
            ("next", &[iterator, ref default @ ..]) if default.len() < 2 => {
                self.hand_over(|this| this.next(iterator, default.first().copied()))
            }
            ("enumerate", &[iterable, start]) => self.enumerate(iterable, start),
            ("enumerate", &[iterable]) => {
                let zero = self.int(0);
                self.enumerate(iterable, zero.into())
            }
            ("zip", [_, ..]) => self.zip(items),
            ("operator.itemgetter", [_, ..]) => {
                let keys = self.create(Form::Tuple, items.clone());
                Ok(Some(self.create(Form::ItemGetter, [keys])))
            }
            ("len", &[sized]) if matches!(self.form(sized), Some(Form::Generator(_))) => {
                self.hand_over(|this| this.fail(Failure::TypeError))
            }
            ("len", &[sized]) => self.virtual_length(sized),
            ("bool", &[item]) => self.truth(item).map(|truth| Some(truth.into())),
            ("str", &[item]) => Ok(self.is_surely_text(item)?.then_some(item)),

            ("str.split", &[text, separator]) => self.split_and_index(text, separator),

            ("list", []) => Ok(Some(self.create(Form::List, [Item::Empty; 0]))),
            ("tuple", &[source]) if self.is(source, Tag::Tuple) => Ok(Some(source)),
            ("list" | "list.copy", &[source]) => Ok(self
                .fixed_items(source)
                .filter(|_| name == "list" || self.is(source, Tag::List))
                .map(|items| self.create(Form::List, items))),
            ("tuple", &[source]) => Ok(self.fixed_items(source).map(|items| self.create(Form::Tuple, items))),
            ("list.append", &[list, item]) => Ok(self.extend_virtual(list, &[item]).then(|| self.none())),
            ("list.pop", &[list, ref position @ ..]) if position.len() < 2 => {
                Ok(self.pop_virtual(list, position.first().copied()))
            }
            ("dict" | "dict.copy", &[source]) => Ok(match self.parts(source) {
                Some((_, form @ Form::Dict(_), values)) => Some(self.create(form, values)),
                _ => None,
            }),
            ("dict.get", &[dict, key, ref default @ ..]) if default.len() < 2 => Ok(self
                .virtual_entry(dict, key)
                .map(|entry| entry.or(default.first().copied()).unwrap_or_else(|| self.none()))),
            ("type" | "isinstance" | "issubclass" | "hasattr", _) => self.inline_type_query(name, items),
            _ => match (
                View::ALL
                    .into_iter()
                    .find(|view| name.rsplit_once('.').is_some_and(|(_, method)| method == view.method())),
                &items[..],
            ) {
                (Some(view), &[mapping]) if self.is(mapping, MAPPINGS) => {
                    Ok(Some(self.create(Form::View(view), [mapping])))
                }
                _ => self.inline_math(name, items),
            },
        }
    }

    fn dict_of_keywords(&mut self, keywords: &[String], values: &[Item]) -> Option<Item> {
        let dict = self.create(Form::Dict([].into()), [Item::Empty; 0]);
        let is_virtual = keywords.iter().zip(values).all(|(keyword, &value)| {
            let key = self.text(keyword);
            self.store_in_virtual(dict, key, value)
        });
        is_virtual.then_some(dict)
    }

    /// `text.split(separator)[constant]` makes no list. This completes all three instructions.
    fn split_and_index(&mut self, text: Item, separator: Item) -> Flow<Option<Item>> {
        let context = self.context();
        let [call, constant, subscript, ..] = &context.code.graph.instructions[self.pc() as usize..] else {
            return Ok(None);
        };
        let is_only_indexed = subscript.op == Op::GetItem
            && subscript.args == [call.result, constant.result]
            && subscript.handed_over().any(|register| register == call.result);
        let (&Op::Constant(index), true) = (&constant.op, is_only_indexed && !self.path.is_past_inline) else {
            return Ok(None);
        };
        let index = self.fixed(Origin::CodeConstant(self.code_id(), index));
        if self.known_int(index).is_none() || !self.is(text, Tag::Str) || !self.is(separator, Tag::Str) {
            return Ok(None);
        }
        let args = self.all_real(&[text, separator, index.into()])?;
        let item = self.infallible("str.split_item", &args).into();
        let exists = self.has_tag(item, Tag::Str);
        self.require(exists)?;
        self.assume(item, Tag::Str);
        self.complete(Item::Empty)?;
        self.complete(index)?;
        Ok(Some(item))
    }

    pub(crate) fn range(&mut self, args: &[Item]) -> Flow<Option<Item>> {
        let mut plain = |arg| match self.may_have_species(arg) && !self.path.is_past_inline {
            true => Ok(self.index(arg)?.map_or(arg, Item::from)),
            false => Ok(arg),
        };
        let args = &args.iter().map(|&arg| plain(arg)).collect::<Flow<Vec<_>>>()?;
        if self.numbers(args)? != Some(false) {
            return Ok(None);
        }
        let given: Vec<_> = args.iter().map(|&arg| self.convert(arg, Kind::Int)).collect();
        let bounds = match given[..] {
            [stop] => [self.int(0), stop, self.int(1)],
            [start, stop] => [start, stop, self.int(1)],
            _ => [given[0], given[1], given[2]],
        };
        let moves = self.compare_with(Comparison::NotEqual, bounds[2], 0);
        self.require(moves)?;
        Ok(Some(self.create(Form::Range, bounds)))
    }

    fn enumerate(&mut self, iterable: Item, start: Item) -> Flow<Option<Item>> {
        if self.numbers(&[start])? != Some(false) {
            return Ok(None);
        }
        // From here, counting never leaves 64 bits.
        let count = self.convert(start, Kind::Int);
        let is_small = self.is_between(count, -(1 << 60), 1 << 60);
        self.require(is_small)?;
        let iterator = self.iterator_over(iterable)?.filter(|&iterator| self.is_steppable(iterator, true));
        Ok(iterator.map(|iterator| self.create(Form::Enumerate, [iterator, count.into()])))
    }

    fn zip(&mut self, iterables: &[Item]) -> Flow<Option<Item>> {
        let mut iterators = Vec::new();
        for &iterable in iterables {
            let Some(iterator) = self.iterator_over(iterable)?.filter(|&iterator| self.is_steppable(iterator, false))
            else {
                return Ok(None);
            };
            iterators.push(iterator);
        }
        Ok(Some(self.create(Form::Zip, iterators)))
    }

    pub(super) fn virtual_length(&mut self, sized: Item) -> Flow<Option<Item>> {
        let length = match self.parts(sized) {
            _ if self.frozen_length(sized).is_some() => self.frozen_length(sized).map(|length| self.int(length as i64)),
            Some((_, Form::Tuple | Form::List | Form::Dict(_), fields)) => Some(self.int(fields.len() as i64)),
            Some((_, Form::Range, bounds)) if !self.path.is_past_inline => Some(self.range_length(&bounds)?),
            Some((_, Form::View(_), mapping)) => self.call_model("len", &mapping, &[])?,
            _ => self.fixed_items(sized).map(|items| self.int(items.len() as i64)),
        };
        Ok(length.map(Item::from))
    }
}
