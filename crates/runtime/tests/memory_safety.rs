//! Random work on the types that manage their own memory, beside the standard library's. It is meant for Valgrind too.

use std::collections::{BTreeSet, VecDeque};

use augury_runtime::compare::equal;
use augury_runtime::containers::{End, View};
use augury_runtime::number::{Int, int};
use augury_runtime::{Big, Cursor, Deque, Dict, Failure, List, Set, Str, StrBuilder, Tag, Tuple, Value};
use num_bigint::BigInt;

const ITEMS: usize = 60;

/// Distinct counted values, which the models name by their positions, and a source of random numbers.
struct Trial {
    items: Vec<Value>,
    seed: u64,
}

impl Trial {
    fn below(&mut self, limit: usize) -> usize {
        self.seed = self.seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.seed >> 33) as usize % limit
    }

    fn pick(&mut self) -> (usize, Value) {
        let name = self.below(ITEMS);
        (name, self.items[name].clone())
    }

    fn name(&self, value: &Value) -> usize {
        self.items.iter().position(|item| item.owner() == value.owner()).expect("it is one of the items")
    }

    fn names(&self, values: impl IntoIterator<Item = Value>) -> Vec<usize> {
        values.into_iter().map(|value| self.name(&value)).collect()
    }
}

/// Runs `work` with several seeds. It must give up every reference that it takes.
fn check(work: impl Fn(&mut Trial)) {
    augury_standalone::install_host(11);
    for seed in 0..8 {
        let item = |name: usize| match name % 3 {
            0 => Str::new(format!("item {name}")).into(),
            1 => Big::normalized(BigInt::from(name) << 70),
            _ => Tuple::from_iter([Str::new(format!("é{name}"))]).into(),
        };
        let mut trial = Trial { items: (0..ITEMS).map(item).collect(), seed };
        work(&mut trial);
        assert!(trial.items.iter().all(|item| item.header().unwrap().count.get() == 1), "seed {seed}");
    }
}

#[test]
fn a_list_is_a_vector() {
    check(|trial| {
        let (list, mut model) = (List::with_capacity(trial.below(40)), Vec::new());
        for _ in 0..200 {
            let ((name, item), start) = (trial.pick(), trial.below(model.len() + 1));
            let end = model.len().min(start + trial.below(5));
            match trial.below(5) {
                0 if start < end => assert_eq!(trial.name(&list.remove(start).unwrap()), model.remove(start)),
                1 if start < end => list.set(start, item).map(|()| model[start] = name).unwrap(),
                2 => {
                    let count = trial.below(6).min(model.len());
                    list.splice(start..end, &vec![item; count]).unwrap();
                    model.splice(start..end, vec![name; count]);
                }
                3 => {
                    let own = model[..end - start].to_vec();
                    list.splice(start..start, &list.native_items()[..own.len()]).unwrap();
                    model.splice(start..start, own);
                }
                _ => list.push(item).map(|()| model.push(name)).unwrap(),
            }
            assert_eq!(trial.names(list.iter()), model);
        }
    });
}

#[test]
fn a_dict_is_a_list_of_pairs() {
    check(|trial| {
        let (dict, mut model) = (Dict::with_capacity(0), Vec::<(usize, usize)>::new());
        for round in 0..400 {
            let ((name, key), (new, value)) = (trial.pick(), trial.pick());
            let place = model.iter().position(|pair| pair.0 == name);
            // It grows and shrinks in turn, so that it gets an index and closes its gaps.
            if trial.below(10) < [1, 9][round / 100 % 2] {
                let removed = dict.remove(&key).unwrap();
                assert_eq!(removed.map(|value| trial.name(&value)), place.map(|place| model.remove(place).1));
            } else {
                dict.insert(&key, value).unwrap();
                model.splice(place.map_or(model.len()..model.len(), |place| place..place + 1), [(name, new)]);
            }
            let copy = dict.copy_as(Tag::Dict, Value::NONE).unwrap();
            assert_eq!(Vec::from_iter(copy.iter().map(|(key, value)| (trial.name(&key), trial.name(&value)))), model);
        }
    });
}

#[test]
fn a_set_is_a_tree_and_a_cursor_keeps_it_alive() {
    check(|trial| {
        let (set, mut model) = (Set::new(Tag::Set, Default::default()), BTreeSet::new());
        for _ in 0..300 {
            let (name, key) = trial.pick();
            match trial.below(6) {
                0 => assert_eq!(set.discard(&key), Ok(model.remove(&name))),
                1 => assert!(
                    set.change(|table| Ok(table.pop())).unwrap().is_none_or(|it| model.remove(&trial.name(&it)))
                ),
                _ => set.add(&key).map(|()| _ = model.insert(name)).unwrap(),
            }
            assert_eq!((set.len(), set.contains(&key)), (model.len(), Ok(model.contains(&name))));
        }
        let cursor = Cursor::open(set.value(), View::Keys).unwrap();
        assert_eq!(set.add(&trial.pick().1), Err(Failure::Decline));
        drop(set);
        let keys = std::iter::from_fn(|| cursor.advance().ok().filter(|key| key.tag() != Tag::Absent));
        assert_eq!(BTreeSet::from_iter(trial.names(keys)), model);
    });
}

#[test]
fn a_deque_keeps_to_its_limit() {
    check(|trial| {
        let limit = trial.below(20);
        let (deque, mut model) = (Deque::new(VecDeque::new(), Some(limit)), VecDeque::new());
        for _ in 0..200 {
            let (name, item) = trial.pick();
            if trial.below(3) == 0 {
                assert_eq!(deque.pop(End::Left).ok().map(|item| trial.name(&item)), model.pop_front());
            } else {
                deque.push(End::Left, &item).map(|()| model.push_front(name)).unwrap();
                model.truncate(limit);
            }
            assert_eq!(model, trial.names(deque.items()));
        }
    });
}

#[test]
fn strings_that_share_buffers_stay_as_they_were() {
    check(|trial| {
        let mut texts = vec![(Str::literal(""), String::new()); 6];
        for _ in 0..200 {
            let (text, model) = texts[trial.below(6)].clone();
            let more = ["a", "é", "😀b", "0123456789"][trial.below(4)].repeat(trial.below(30));
            let made = match trial.below(4) {
                0 => {
                    let skipped = trial.below(text.char_count() + 1);
                    let start = text.offset_of(skipped as i64).unwrap();
                    (text.view(start..model.len()), model.chars().skip(skipped).collect())
                }
                1 => {
                    let mut builder = StrBuilder::with_capacity(trial.below(3).pow(10));
                    more.chars().for_each(|character| builder.push_code_point(character.into()));
                    builder.push_str(&text);
                    builder.push_mapped_words(more.as_bytes(), |word| word);
                    (builder.finish(), format!("{more}{model}{more}"))
                }
                _ => (text.append(&Str::new(&more)).unwrap(), model + &more),
            };
            texts[trial.below(6)] = made;
            for (text, model) in &texts {
                assert_eq!((text.bytes(), text.is_ascii()), (model.as_bytes(), model.is_ascii()));
                assert_eq!(text.char_count(), model.chars().count());
            }
        }
    });
}

#[test]
fn an_int_has_the_tag_for_its_size() {
    check(|trial| {
        let mut number =
            || (BigInt::from(trial.below(5) as i64 - 2) << [0, 62, 63, 126, 127][trial.below(5)]) - trial.below(2);
        for _ in 0..100 {
            let (a, b): (BigInt, BigInt) = (number(), number());
            let values = [&a, &b].map(|number| Big::normalized(number.clone()));
            let [x, y] = values.each_ref().map(|value| Int::of(value).unwrap());
            let results = [int::add(x, y), int::subtract(x, y), int::multiply(x, y), int::xor(x, y)];
            for (result, model) in results.into_iter().flatten().zip([&a + &b, &a - &b, &a * &b, &a ^ &b]) {
                assert_eq!(result.tag() == Tag::Int, i64::try_from(&model).is_ok());
                assert_eq!(*Int::of(&result).unwrap().big(), model);
            }
        }
    });
}

#[test]
fn a_modular_power_that_would_delay_ctrl_c_declines() {
    let large = BigInt::from(1) << 5000;
    assert_eq!(int::modular_power(Int::Small(3), Int::Big(&large), Int::Big(&large)).err(), Some(Failure::Decline));
}

#[test]
fn a_deep_nest_is_compared_and_freed_on_a_small_stack() {
    let wrappers: [fn(Value) -> Value; 5] = [
        |inner| List::from_iter([inner]).into(),
        |inner| Dict::from_pairs([(Value::NONE, inner)]).unwrap().into(),
        |inner| Deque::new([inner].into(), None).into(),
        |inner| Set::from_items(Tag::FrozenSet, &[inner]).unwrap().into(),
        |inner| Set::from_items(Tag::FrozenSet, &[Tuple::from_iter([inner]).into()]).unwrap().into(),
    ];
    let work = move || {
        augury_standalone::install_host(11);
        for wrap in wrappers {
            let [one, other] = [(); 2].map(|()| (0..20_000).fold(Value::NONE, |inner, _| wrap(inner)));
            assert_eq!(equal(&one, &other), Err(Failure::Decline));
        }
    };
    std::thread::Builder::new().stack_size(512 << 10).spawn(work).unwrap().join().unwrap();
}
