//! Numbers as Python writes and reads them in decimal, without allocating.

/// Every power of ten that a float holds exactly.
pub const POWERS_OF_TEN: [f64; 23] = [
    1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20,
    1e21, 1e22,
];

/// Appends `repr(number)`.
#[inline]
pub fn write_int(out: &mut Vec<u8>, number: i64) {
    out.extend_from_slice(Numeral::int(number).bytes());
}

/// Appends `repr(number)`.
#[inline]
pub fn write_float_repr(out: &mut Vec<u8>, number: f64) {
    out.extend_from_slice(Numeral::float(number).bytes());
}

/// Reads an optional sign and ASCII digits, with nothing around or between them. `None` also if the number does not
/// fit.
#[inline]
pub fn parse_int(text: &[u8]) -> Option<i64> {
    let (is_negative, digits) = split_sign(text);
    if digits.is_empty() || digits.len() > 18 {
        return std::str::from_utf8(text).ok()?.parse().ok();
    }
    let mut number = 0;
    for byte in digits {
        let digit = byte.wrapping_sub(b'0');
        if digit > 9 {
            return None;
        }
        number = number * 10 + i64::from(digit);
    }
    Some(if is_negative { -number } else { number })
}

/// Reads what `float(text)` reads, `inf` and `nan` included, if it is ASCII without spaces or underscores.
#[inline]
pub fn parse_float(text: &[u8]) -> Option<f64> {
    short_decimal(text).or_else(|| std::str::from_utf8(text).ok()?.parse().ok())
}

/// Up to 15 digits are an exact float, as is the power of ten, so one division rounds correctly.
#[inline]
fn short_decimal(text: &[u8]) -> Option<f64> {
    let (is_negative, digits) = split_sign(text);
    if digits.len() > 15 || matches!(digits, [] | [b'.']) {
        return None;
    }
    let (mut scaled, mut places) = (0, None);
    for (index, &byte) in digits.iter().enumerate() {
        match byte {
            b'0'..=b'9' => scaled = scaled * 10 + i64::from(byte - b'0'),
            b'.' if places.is_none() => places = Some(digits.len() - index - 1),
            _ => return None,
        }
    }
    let number = scaled as f64 / POWERS_OF_TEN[places.unwrap_or(0)];
    Some(if is_negative { -number } else { number })
}

/// Whether the text starts with a minus, and what follows either sign.
#[inline]
pub(crate) fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [b'-', rest @ ..] => (true, rest),
        [b'+', rest @ ..] => (false, rest),
        _ => (false, text),
    }
}

const CAPACITY: usize = 32;

static DIGIT_PAIRS: [[u8; 2]; 100] = {
    let mut pairs = [[0; 2]; 100];
    let mut number = 0;
    while number < 100 {
        pairs[number as usize] = [b'0' + number / 10, b'0' + number % 10];
        number += 1;
    }
    pairs
};

/// The text of one number, on the stack. It is written from its end.
pub struct Numeral {
    buffer: [u8; CAPACITY],
    start: usize,
}

impl Numeral {
    const EMPTY: Numeral = Numeral { buffer: [b'0'; CAPACITY], start: CAPACITY };

    /// `repr(number)`.
    #[inline]
    pub fn int(number: i64) -> Numeral {
        let mut numeral = Numeral::EMPTY;
        numeral.prepend_digits(number.unsigned_abs(), 1);
        if number < 0 {
            numeral.prepend(b"-");
        }
        numeral
    }

    /// `repr(number)`.
    pub fn float(number: f64) -> Numeral {
        let size = number.abs();
        // No two decimals of 15 digits read as the same float. So one that reads as this float is the shortest.
        let scaled = (size * 1e4 + 0.5) as i64;
        let mut numeral = Numeral::EMPTY;
        if size < 1e11 && scaled as f64 / 1e4 == size {
            let (mut fraction, mut places) = (scaled as u64 % 10_000, 4);
            while places > 1 && fraction.is_multiple_of(10) {
                (fraction, places) = (fraction / 10, places - 1);
            }
            numeral.prepend_digits(fraction, places);
            numeral.prepend(b".");
            numeral.prepend_digits(scaled as u64 / 10_000, 1);
        } else if size.is_finite() {
            numeral.prepend_shortest(size);
        } else {
            numeral.prepend(if size.is_nan() { b"nan" } else { b"inf" });
        }
        if number.is_sign_negative() && !number.is_nan() {
            numeral.prepend(b"-");
        }
        numeral
    }

    /// `scaled` over ten to the power of `places`, which is at most 22, with that many digits after the point.
    #[inline]
    pub fn fixed(scaled: u64, places: usize) -> Numeral {
        Numeral::signed_fixed(false, scaled, places, false)
    }

    /// As `fixed`, with a sign, and with commas between the thousands if `is_grouped`.
    #[inline(always)]
    pub fn signed_fixed(is_negative: bool, scaled: u64, places: usize, is_grouped: bool) -> Numeral {
        let mut numeral = Numeral::EMPTY;
        let mut rest = scaled;
        if places > 0 {
            for _ in 0..places {
                numeral.prepend(&[b'0' + (rest % 10) as u8]);
                rest /= 10;
            }
            numeral.prepend(b".");
        }
        while is_grouped && rest >= 1000 {
            let [tens, ones] = DIGIT_PAIRS[(rest % 100) as usize];
            numeral.prepend(&[b',', b'0' + (rest / 100 % 10) as u8, tens, ones]);
            rest /= 1000;
        }
        numeral.prepend_digits(rest, 1);
        if is_negative {
            numeral.prepend(b"-");
        }
        numeral
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.buffer[self.start..]
    }

    /// Ryū finds the digits. Python's notation differs in the exponent, and in using one from 1e-05 down.
    fn prepend_shortest(&mut self, size: f64) {
        let mut buffer = ryu::Buffer::new();
        let text = buffer.format_finite(size);
        if (1e-4..1e16).contains(&size) {
            self.prepend(text.as_bytes());
        } else if let Some((mantissa, exponent)) = text.split_once('e') {
            let exponent = parse_int(exponent.as_bytes()).expect("an exponent is a small int");
            self.prepend_digits(exponent.unsigned_abs(), 2);
            self.prepend(if exponent < 0 { b"e-" } else { b"e+" });
            self.prepend(mantissa.as_bytes());
        } else {
            let (first, rest) = text.as_bytes()["0.0000".len()..].split_at(1);
            self.prepend(b"e-05");
            if !rest.is_empty() {
                self.prepend(rest);
                self.prepend(b".");
            }
            self.prepend(first);
        }
    }

    #[inline]
    fn prepend(&mut self, text: &[u8]) {
        self.start -= text.len();
        self.buffer[self.start..][..text.len()].copy_from_slice(text);
    }

    /// Writes at least `width` digits. The leading zeros are already in the buffer.
    #[inline]
    fn prepend_digits(&mut self, mut number: u64, width: usize) {
        let latest_start = self.start - width;
        while number >= 10 {
            self.prepend(&DIGIT_PAIRS[(number % 100) as usize]);
            number /= 100;
        }
        if number > 0 {
            self.prepend(&[b'0' + number as u8]);
        }
        self.start = self.start.min(latest_start);
    }
}
