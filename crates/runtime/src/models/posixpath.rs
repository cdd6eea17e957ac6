//! `posixpath`, on strs. Every result but a joined path is a view.

use memchr::memrchr;

use crate::model::Models;
use crate::{ALLOCATION_LIMIT, Failure, Outcome, Str, StrBuilder, Tag, Tuple, Value};

pub(super) fn declare(models: &mut Models) {
    models.add("os.fspath(path)", |path: &Str| path.clone());
    models.add("posixpath.basename(p, /)", basename);
    models.add("posixpath.dirname(p, /)", dirname);
    models.add("posixpath.split(p, /)", |path: &Str| Tuple::from_iter([dirname(path), basename(path)]));
    models.add("posixpath.splitext(p, /)", splitext);
    models.add("posixpath.isabs(s, /)", |path: &Str| path.bytes().starts_with(b"/"));
    models.add("posixpath.join(a, /, *p)", join).takes(1, Tag::Str);
}

#[inline]
fn name_start(path: &[u8]) -> usize {
    memrchr(b'/', path).map_or(0, |slash| slash + 1)
}

fn basename(path: &Str) -> Str {
    path.view(name_start(path.bytes())..path.bytes().len())
}

/// Without slashes at its end, unless it is nothing else.
fn dirname(path: &Str) -> Str {
    let head = &path.bytes()[..name_start(path.bytes())];
    path.view(0..head.iter().rposition(|&byte| byte != b'/').map_or(head.len(), |last| last + 1))
}

/// The dots that a name starts with begin no extension.
fn splitext(path: &Str) -> Tuple {
    let bytes = path.bytes();
    let start = name_start(bytes);
    let stem = start + bytes[start..].iter().take_while(|&&byte| byte == b'.').count();
    let dot = memrchr(b'.', &bytes[stem..]).map_or(bytes.len(), |dot| stem + dot);
    Tuple::from_iter([path.view(0..dot), path.view(dot..bytes.len())])
}

fn join(first: &Str, rest: &[Value]) -> Outcome<Str> {
    let rest = || rest.iter().filter_map(Str::of);
    let (first, skipped) = (1..)
        .zip(rest())
        .filter(|(_, part)| part.bytes().starts_with(b"/"))
        .last()
        .map_or((first, 0), |(position, part)| (part, position));
    let added: usize = rest().skip(skipped).map(|part| part.bytes().len() + 1).sum();
    if added == 0 {
        return Ok(first.clone());
    }
    if first.bytes().len() + added > ALLOCATION_LIMIT {
        return Err(Failure::Decline);
    }
    let mut out = StrBuilder::with_capacity(first.bytes().len() + added);
    out.push_str(first);
    for part in rest().skip(skipped) {
        if out.bytes().last().is_some_and(|&last| last != b'/') {
            out.push_byte(b'/');
        }
        out.push_str(part);
    }
    Ok(out.finish())
}
