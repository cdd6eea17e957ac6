//! From the text of a pattern to a tree.
//!
//! The parser gives `None` for whatever `re` rejects or warns of, and for what `re` answers in a way that depends on
//! its patch release or on its own optimizations:
//!
//! - a group that captures inside a negative lookaround, and a possessive repeat of more than one character;
//! - `(?a:...)` and `(?u:...)`, and under `IGNORECASE` a character above U+FFFF that may have a case;
//! - a conditional on a group that is not closed yet, and any reference to a group from a lookbehind.
//!
//! `\N{...}` and group names that are not ASCII are left out too.

use super::class::{Category, Class, Item};
use super::flags::{ASCII, DOTALL, IGNORECASE, MULTILINE, UNICODE, VERBOSE};
use super::reader::{Reader, control_escape, is_name};
use super::tree::{Anchor, Greed, Node, Tree, UNBOUNDED};

const NESTING_LIMIT: usize = 40;

pub fn parse(source: &[u8], flags: u32) -> Option<Tree> {
    let mut parser = Parser {
        reader: Reader::new(source),
        flags,
        groups: 0,
        open: Vec::new(),
        names: Vec::new(),
        depth: 0,
        behind: 0,
    };
    parser.global_flags()?;
    let flags = parser.flags;
    if flags & !(IGNORECASE | MULTILINE | DOTALL | UNICODE | VERBOSE | ASCII) != 0
        || flags & (ASCII | UNICODE) == ASCII | UNICODE
    {
        return None;
    }
    let root = parser.alternatives()?;
    parser.reader.peek().is_none().then_some(Tree { root, groups: parser.groups, names: parser.names })
}

struct Parser<'a> {
    reader: Reader<'a>,
    flags: u32,
    groups: u32,
    open: Vec<u32>,
    names: Vec<(Box<[u8]>, u32)>,
    depth: usize,
    /// How many lookbehinds enclose the position.
    behind: usize,
}

impl Parser<'_> {
    fn has(&self, flag: u32) -> bool {
        self.flags & flag != 0
    }

    fn global_flags(&mut self) -> Option<()> {
        loop {
            self.skip_comments()?;
            let start = self.reader;
            let flags = if self.reader.eat("(?") { self.flag_letters() } else { 0 };
            if flags == 0 || !self.reader.eat(")") {
                self.reader = start;
                return Some(());
            }
            self.flags |= flags;
        }
    }

    fn flag_letters(&mut self) -> u32 {
        let letters =
            [("i", IGNORECASE), ("m", MULTILINE), ("s", DOTALL), ("x", VERBOSE), ("a", ASCII), ("u", UNICODE)];
        let mut flags = 0;
        while let Some((_, flag)) = letters.iter().find(|(letter, _)| self.reader.eat(letter)) {
            flags |= flag;
        }
        flags
    }

    fn skip_comments(&mut self) -> Option<()> {
        loop {
            if self.reader.eat("(?#") {
                while !self.reader.eat(")") {
                    self.reader.skip_token()?;
                }
            } else if self.has(VERBOSE) && self.reader.eat("#") {
                while self.reader.peek().is_some() && !self.reader.eat("\n") {
                    self.reader.skip_token()?;
                }
            } else if self.has(VERBOSE) && matches!(self.reader.peek(), Some(b' ' | b'\t'..=b'\r')) {
                self.reader.code_point();
            } else {
                return Some(());
            }
        }
    }

    fn alternatives(&mut self) -> Option<Node> {
        let mut branches = vec![self.sequence()?];
        while self.reader.eat("|") {
            branches.push(self.sequence()?);
        }
        if branches.len() == 1 { branches.pop() } else { Some(Node::Either(branches)) }
    }

    fn sequence(&mut self) -> Option<Node> {
        let mut nodes = Vec::new();
        let mut may_repeat = false;
        loop {
            self.skip_comments()?;
            if matches!(self.reader.peek(), None | Some(b'|' | b')')) {
                return if nodes.len() == 1 { nodes.pop() } else { Some(Node::Sequence(nodes)) };
            }
            if let Some((min, max)) = self.quantifier() {
                let body = nodes.pop().filter(|_| may_repeat)?;
                nodes.push(self.repeat(body, min, max)?);
                may_repeat = false;
            } else {
                let is_group = self.reader.peek() == Some(b'(');
                let node = self.atom()?;
                may_repeat = is_group || !matches!(node, Node::Anchor(_));
                nodes.push(node);
            }
        }
    }

    /// The bounds of a quantifier, as they are written. A brace that starts none is an ordinary character.
    fn quantifier(&mut self) -> Option<(u32, Option<u32>)> {
        for (sign, bounds) in [("*", (0, None)), ("+", (1, None)), ("?", (0, Some(1)))] {
            if self.reader.eat(sign) {
                return Some(bounds);
            }
        }
        let start = self.reader;
        if self.reader.eat("{") && !self.reader.eat("}") {
            let min = self.reader.number(10, usize::MAX);
            let max = if self.reader.eat(",") { self.reader.number(10, usize::MAX) } else { min };
            if self.reader.eat("}") {
                return Some((min.unwrap_or(0), max));
            }
        }
        self.reader = start;
        None
    }

    fn repeat(&mut self, body: Node, min: u32, max: Option<u32>) -> Option<Node> {
        if min == UNBOUNDED || max.is_some_and(|max| max < min || max == UNBOUNDED) {
            return None;
        }
        let greed = if self.reader.eat("?") {
            Greed::Lazy
        } else if self.reader.eat("+") {
            matches!(body, Node::Literal(_) | Node::Class(_)).then_some(Greed::Possessive)?
        } else {
            Greed::Greedy
        };
        Some(Node::Repeat { body: Box::new(body), min, max: max.unwrap_or(UNBOUNDED), greed })
    }

    fn atom(&mut self) -> Option<Node> {
        let multiline = self.has(MULTILINE);
        let code = self.reader.code_point()?;
        match u8::try_from(code) {
            Ok(b'(') => self.group(),
            Ok(b'[') => self.set(),
            Ok(b'\\') => self.escape(),
            Ok(b'^') => Some(Node::Anchor(if multiline { Anchor::LineStart } else { Anchor::Start })),
            Ok(b'$') => Some(Node::Anchor(if multiline { Anchor::LineEnd } else { Anchor::LastLineEnd })),
            Ok(b'.') if self.has(DOTALL) => Class::new(&[], true, 0).map(Node::Class),
            Ok(b'.') => Class::new(&[Item::single(b'\n'.into())], true, 0).map(Node::Class),
            _ => self.item(Item::single(code)),
        }
    }

    fn item(&self, item: Item) -> Option<Node> {
        match item {
            Item::Range(code, _) if !self.has(IGNORECASE) => Some(Node::Literal(code)),
            _ => Class::new(&[item], false, self.flags).map(Node::Class),
        }
    }

    fn escape(&mut self) -> Option<Node> {
        let is_ascii = self.has(ASCII);
        let anchors = [
            ("A", Anchor::Start),
            ("Z", Anchor::End),
            ("b", Anchor::Word { is_border: true, is_ascii }),
            ("B", Anchor::Word { is_border: false, is_ascii }),
        ];
        if let Some(&(_, anchor)) = anchors.iter().find(|(letter, _)| self.reader.eat(letter)) {
            return Some(Node::Anchor(anchor));
        }
        if crate::host::try_get().is_some_and(|host| host.minor_version >= 14) && self.reader.eat("z") {
            return Some(Node::Anchor(Anchor::End));
        }
        if let Some(group) = self.reader.group_number() {
            return self.reference(group);
        }
        let item = self.escaped_item()?;
        self.item(item)
    }

    /// What follows a backslash, where that means the same inside a set and outside.
    fn escaped_item(&mut self) -> Option<Item> {
        if let Some(code) = self.reader.number(8, 3) {
            return (code <= 0o377).then_some(Item::single(code));
        }
        let code = self.reader.code_point()?;
        let code = match u8::try_from(code) {
            Ok(letter @ (b'd' | b'D')) => return Some(Item::Category(Category::Digit, letter == b'd')),
            Ok(letter @ (b's' | b'S')) => return Some(Item::Category(Category::Space, letter == b's')),
            Ok(letter @ (b'w' | b'W')) => return Some(Item::Category(Category::Word, letter == b'w')),
            Ok(b'x') => self.reader.hexadecimal(2)?,
            Ok(b'u') => self.reader.hexadecimal(4)?,
            Ok(b'U') => self.reader.hexadecimal(8).filter(|&code| code <= char::MAX.into())?,
            Ok(letter) if letter.is_ascii_alphanumeric() => control_escape(letter)?.into(),
            _ => code,
        };
        Some(Item::single(code))
    }

    fn set(&mut self) -> Option<Node> {
        if self.reader.peek() == Some(b'[') {
            return None;
        }
        let is_negated = self.reader.eat("^");
        let mut items = Vec::new();
        while items.is_empty() || !self.reader.eat("]") {
            if !items.is_empty() && ["--", "&&", "~~", "||"].iter().any(|operator| self.reader.sees(operator)) {
                return None;
            }
            let first = self.set_item()?;
            if self.reader.sees("--") {
                return None;
            } else if !self.reader.sees("-]") && self.reader.eat("-") {
                let (Item::Range(low, _), Item::Range(high, _)) = (first, self.set_item()?) else { return None };
                items.push((low <= high).then_some(Item::Range(low, high))?);
            } else {
                items.push(first);
            }
        }
        Class::new(&items, is_negated, self.flags).map(Node::Class)
    }

    fn set_item(&mut self) -> Option<Item> {
        if self.reader.eat("\\") { self.escaped_item() } else { self.reader.code_point().map(Item::single) }
    }

    fn group(&mut self) -> Option<Node> {
        self.depth += 1;
        if self.depth > NESTING_LIMIT {
            return None;
        }
        let node = if self.reader.eat("?") { self.extension() } else { self.capture() }?;
        self.depth -= 1;
        self.reader.eat(")").then_some(node)
    }

    fn capture(&mut self) -> Option<Node> {
        self.groups += 1;
        let group = self.groups;
        self.open.push(group);
        let body = self.alternatives()?;
        self.open.pop();
        Some(Node::Capture(group, Box::new(body)))
    }

    /// What stands between `(?` and `)`.
    fn extension(&mut self) -> Option<Node> {
        let looks = [("=", false, true), ("!", false, false), ("<=", true, true), ("<!", true, false)];
        if let Some(&(_, is_behind, is_wanted)) = looks.iter().find(|look| self.reader.eat(look.0)) {
            self.look(is_behind, is_wanted)
        } else if self.reader.eat("P<") {
            let name = self.reader.word();
            if !is_name(name) || self.named(name).is_some() || !self.reader.eat(">") {
                return None;
            }
            self.names.push((name.into(), self.groups + 1));
            self.capture()
        } else if self.reader.eat("P=") {
            let name = self.reader.word();
            self.reference(self.named(name)?)
        } else if self.reader.eat(">") {
            Some(Node::Atomic(Box::new(self.alternatives()?)))
        } else if self.reader.eat("(") {
            self.conditional()
        } else {
            self.scoped_flags()
        }
    }

    fn look(&mut self, is_behind: bool, is_wanted: bool) -> Option<Node> {
        let groups = self.groups;
        self.behind += usize::from(is_behind);
        let body = self.alternatives()?;
        self.behind -= usize::from(is_behind);
        let back = if is_behind { body.fixed_width()? } else { 0 };
        (is_wanted || groups == self.groups).then(|| Node::Look { body: Box::new(body), back, is_wanted })
    }

    fn conditional(&mut self) -> Option<Node> {
        let group = self.reader.number(10, 9).or_else(|| {
            let name = self.reader.word();
            self.named(name)
        })?;
        if !self.may_refer_to(group) || !self.reader.eat(")") {
            return None;
        }
        let yes = self.sequence()?;
        let no = if self.reader.eat("|") { self.sequence()? } else { Node::Sequence(Vec::new()) };
        Some(Node::IfCaptured(group, Box::new([yes, no])))
    }

    fn scoped_flags(&mut self) -> Option<Node> {
        let added = self.flag_letters();
        let removed = if self.reader.eat("-") { Some(self.flag_letters()).filter(|&flags| flags != 0)? } else { 0 };
        if added & removed != 0 || (added | removed) & (ASCII | UNICODE) != 0 || !self.reader.eat(":") {
            return None;
        }
        let outer = self.flags;
        self.flags = (outer | added) & !removed;
        let body = self.alternatives();
        self.flags = outer;
        body
    }

    fn reference(&self, group: u32) -> Option<Node> {
        self.may_refer_to(group).then_some(Node::Reference { group, flags: self.flags })
    }

    fn may_refer_to(&self, group: u32) -> bool {
        (1..=self.groups).contains(&group) && !self.open.contains(&group) && self.behind == 0
    }

    fn named(&self, name: &[u8]) -> Option<u32> {
        self.names.iter().find(|entry| *entry.0 == *name).map(|entry| entry.1)
    }
}
