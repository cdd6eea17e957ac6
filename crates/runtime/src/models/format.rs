//! The builtins and methods that turn values into text.

use crate::containers::Dict;
use crate::format::{self, braces, build, percent};
use crate::model::{Maybe, Models};
use crate::number::Int;
use crate::numeral::Numeral;
use crate::{Failure, Outcome, Str, Tag, Value};

pub(super) fn declare(models: &mut Models) {
    models.add("str()", || Str::literal(""));
    for signature in ["str(object)", "repr(obj, /)"] {
        models.add(signature, |number: i64| Str::new(Numeral::int(number).bytes())).takes(0, Tag::Int);
        models.add(signature, |number: f64| Str::new(Numeral::float(number).bytes()));
    }
    models.add("str(object)", |value: &Value| formatted(value, b""));
    models.add("repr(obj, /)", |value: &Value| build(|out| format::write_repr(out, value)));
    models.add("ascii(obj, /)", |value: &Value| build(|out| format::write_ascii(out, value)));
    models.add("format(value, format_spec='', /)", |value: &Value, spec: Maybe<&Str>| {
        formatted(value, spec.0.map_or(b"", Str::bytes))
    });
    models.add("bin(number, /)", |number: Int| format::with_prefix(number, b'b'));
    models.add("oct(number, /)", |number: Int| format::with_prefix(number, b'o'));
    models.add("hex(number, /)", |number: Int| format::with_prefix(number, b'x'));

    models.add("operator.mod(a, b, /)", percent::apply);
    models.add("str.percent(template, *args)", percent::spread).internal();
    models.add("str.format(self, *args)", |template: &Str, positional: &[Value]| {
        braces::format(template, positional, &|_| Err(Failure::KeyError))
    });
    models.add("str.format_named(template, names, *values)", format_named).internal();
    models.add("str.format_map(self, mapping, /)", format_map);
}

#[inline]
fn formatted(value: &Value, spec: &[u8]) -> Outcome<Str> {
    match Str::of(value) {
        Some(text) if spec.is_empty() => Ok(text.clone()),
        _ => build(|out| format::write_formatted(out, value, spec)),
    }
}

/// `names` has the keywords of the last `values`, separated by commas.
fn format_named(template: &Str, names: &Str, values: &[Value]) -> Outcome<Str> {
    let names = || names.bytes().split(|&byte| byte == b',').filter(|name| !name.is_empty());
    let (positional, named) = values.split_at(values.len().checked_sub(names().count()).ok_or(Failure::Decline)?);
    braces::format(template, positional, &|wanted| {
        names().position(|name| name == wanted).map(|index| named[index].clone()).ok_or(Failure::KeyError)
    })
}

fn format_map(template: &Str, mapping: &Dict) -> Outcome<Str> {
    let named = |name: &[u8]| mapping.get(Str::new(name).value())?.ok_or(Failure::KeyError);
    // Here a positional field is another error than a missing argument.
    braces::format(template, &[], &named).map_err(|failure| match failure {
        Failure::IndexError => Failure::Decline,
        failure => failure,
    })
}
