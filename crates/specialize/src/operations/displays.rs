//! Tuples, lists, sets, dicts, slices and f-strings, as they are written out.

use augury_abi::Tag;
use augury_ir::generic::{Comparison, Display};
use augury_ir::shape::Form;

use crate::state::Item;
use crate::virtuals::MOST_FIXED_ITEMS;
use crate::{Flow, Specializer};

impl Specializer<'_, '_> {
    pub(super) fn build(&mut self, display: Display, items: &[Item]) -> Flow {
        match display {
            Display::Tuple => self.complete_with(Form::Tuple, items),
            Display::List => self.complete_with(Form::List, items),
            Display::Set => self.by_model("set.build", items),
            Display::Slice => {
                let bounds = [items[0], items[1], items.get(2).copied().unwrap_or_else(|| self.none())];
                self.complete_with(Form::Slice, &bounds)
            }
            Display::String => {
                items.iter().for_each(|&part| self.assume_text(part));
                self.by_model("str.build", items)
            }
            Display::Dict => {
                let dict = self.create(Form::Dict([].into()), [Item::Empty; 0]);
                let is_virtual = items.chunks_exact(2).all(|pair| self.store_in_virtual(dict, pair[0], pair[1]));
                if is_virtual { self.complete(dict) } else { self.by_model("dict.build", items) }
            }
        }
    }

    /// A part of an f-string is a string, but may be one of a subclass.
    fn assume_text(&mut self, part: Item) {
        self.assume(part, Tag::Str | Tag::Object);
    }

    /// Appends to a virtual list, if it can stay virtual.
    pub(super) fn extend_virtual(&mut self, list: Item, items: &[Item]) -> bool {
        let Some((node, Form::List, old)) = self.parts(list) else { return false };
        let fits = old.len() + items.len() <= MOST_FIXED_ITEMS && items.iter().all(|&item| self.can_hold(node, item));
        if fits {
            self.path.state[node].fields.extend(items);
        }
        fits
    }

    pub(super) fn add_to_display(&mut self, display: Display, args: &[Item]) -> Flow {
        match display {
            Display::List if self.extend_virtual(args[0], &args[1..]) => self.complete_with_none(),
            Display::List => self.by_model("list.append", args),
            Display::Dict => self.set_item(args[0], args[1], args[2]),
            _ => self.by_model("set.add", args),
        }
    }

    pub(super) fn add_all_to_display(&mut self, display: Display, target: Item, source: Item) -> Flow {
        match display {
            Display::List if self.fixed_items(source).is_some_and(|items| self.extend_virtual(target, &items)) => {
                self.complete_with_none()
            }
            Display::List => self.by_model("list.extend", &[target, source]),
            Display::Dict if self.update_virtual(target, source) => self.complete_with_none(),
            Display::Dict => {
                self.speculate(source)?;
                match self.pick(source, Tag::Dict)? {
                    Some(_) => self.by_model("dict.update", &[target, source]),
                    None => self.generic("this mapping has no native form"),
                }
            }
            _ => self.by_model("set.update", &[target, source]),
        }
    }

    /// Copies one virtual dict into another. If it gives false, what it has copied is copied again without harm.
    pub(super) fn update_virtual(&mut self, target: Item, source: Item) -> bool {
        let Some((_, Form::Dict(keys), values)) = self.parts(source).filter(|_| self.form(target).is_some()) else {
            return false;
        };
        keys.iter().zip(values).all(|(&key, value)| {
            let key = self.compiled_in(key);
            self.store_in_virtual(target, key.into(), value)
        })
    }

    pub(super) fn merge_keywords(&mut self, target: Item, source: Item) -> Flow {
        if self.form(source).is_none() && self.site().length.get() == Some(0) && !self.path.is_past_inline {
            self.narrow(source, Tag::Dict.into())?;
            let source = self.real(source)?;
            let count = self.infallible("len", &[source]);
            let is_empty = self.compare_with(Comparison::Equal, count, 0);
            self.require(is_empty)?;
            return self.complete_with_none();
        }
        let are_apart = matches!((self.form(target), self.form(source)), (Some(Form::Dict(ours)), Some(Form::Dict(theirs))) if !ours.iter().any(|key| theirs.contains(key)));
        if are_apart && self.update_virtual(target, source) {
            self.complete_with_none()
        } else {
            self.generic("the keywords vary")
        }
    }
}
