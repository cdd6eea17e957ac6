//! Strings and bytes as literals.

use crate::{Bytes, Str, StrBuilder, unicode};

/// Writes `repr(text)`.
pub fn write_text(out: &mut StrBuilder, text: &Str) {
    write_quoted(out, text.bytes(), text.code_points(), unicode::is_printable);
}

/// Writes `repr(bytes)`.
pub fn write_bytes(out: &mut StrBuilder, bytes: &Bytes) {
    out.push_byte(b'b');
    write_quoted(out, bytes.bytes(), bytes.bytes().iter().map(|&byte| byte.into()), |code| {
        (0x20..0x7F).contains(&code)
    });
}

pub fn escape_non_ascii(out: &mut StrBuilder, text: &Str) {
    for code in text.code_points() {
        if code < 0x80 { out.push_code_point(code) } else { write_escape(out, code) }
    }
}

fn write_quoted(out: &mut StrBuilder, bytes: &[u8], codes: impl Iterator<Item = u32>, is_printable: fn(u32) -> bool) {
    let quote = if bytes.contains(&b'\'') && !bytes.contains(&b'"') { b'"' } else { b'\'' };
    out.reserve(bytes.len() + 2);
    out.push_byte(quote);
    if bytes.iter().all(|&byte| matches!(byte, b' '..=b'~') && byte != quote && byte != b'\\') {
        out.push_bytes(bytes);
    } else {
        for code in codes {
            match u8::try_from(code) {
                Ok(b'\t') => out.push_bytes("\\t"),
                Ok(b'\n') => out.push_bytes("\\n"),
                Ok(b'\r') => out.push_bytes("\\r"),
                Ok(byte) if byte == quote || byte == b'\\' => out.push_bytes([b'\\', byte]),
                _ if is_printable(code) => out.push_code_point(code),
                _ => write_escape(out, code),
            }
        }
    }
    out.push_byte(quote);
}

fn write_escape(out: &mut StrBuilder, code: u32) {
    let (prefix, digits) = match code {
        0..0x100 => ("\\x", 2),
        0x100..0x1_0000 => ("\\u", 4),
        _ => ("\\U", 8),
    };
    out.push_bytes(prefix);
    for place in (0..digits).rev() {
        out.push_byte(b"0123456789abcdef"[(code >> (4 * place) & 0xF) as usize]);
    }
}
