//! Whether the process's `LC_TIME` locale is one that the models know.

pub const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
pub const WEEKDAYS: [&str; 7] = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];
pub const HALVES: [&str; 2] = ["AM", "PM"];
/// How many letters of a name make its abbreviation.
pub const SHORT: usize = 3;

/// Each has all that the one before it has.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Locale {
    Any,
    /// The names are the ones above.
    English,
    /// Also the layouts are those of [`layout`].
    C,
}

/// What a directive for a whole date or time stands for in the C locale.
pub fn layout(directive: u8) -> Option<&'static [u8]> {
    match directive {
        b'c' => Some(b"%a %b %e %H:%M:%S %Y"),
        b'x' => Some(b"%m/%d/%y"),
        b'X' => Some(b"%H:%M:%S"),
        _ => None,
    }
}

impl Locale {
    /// Whether the current locale has all that this one has.
    #[inline]
    pub fn is_in_force(self) -> bool {
        self == Locale::Any || self <= current()
    }
}

#[cfg(not(unix))]
fn current() -> Locale {
    Locale::Any
}

#[cfg(unix)]
use posix::current;

#[cfg(unix)]
mod posix {
    use std::cell::Cell;
    use std::ffi::{CStr, c_char};

    use libc::{ABDAY_1, ABMON_1, AM_STR, D_FMT, D_T_FMT, DAY_1, MON_1, PM_STR, T_FMT, nl_item, nl_langinfo};

    use super::{HALVES, Locale, MONTHS, SHORT, WEEKDAYS, layout};

    /// glibc never unloads a locale that was once set, so the address of one of its strings identifies it.
    pub fn current() -> Locale {
        thread_local!(static LAST: Cell<(*const c_char, Locale)> = const { Cell::new((std::ptr::null(), Locale::Any)) });
        // SAFETY: the item is a valid one.
        let address = unsafe { nl_langinfo(D_T_FMT) }.cast_const();
        if LAST.get().0 != address || !cfg!(target_env = "gnu") {
            LAST.set((address, classify()));
        }
        LAST.get().1
    }

    #[cold]
    fn classify() -> Locale {
        // SAFETY: the result is a C string for any item, and is read at once.
        let is = |item: nl_item, text: &[u8]| unsafe { CStr::from_ptr(nl_langinfo(item)) }.to_bytes() == text;
        let is_named = |full, short, name: &str| is(full, name.as_bytes()) && is(short, &name.as_bytes()[..SHORT]);
        let is_english = (0..).zip(MONTHS).all(|(index, name)| is_named(MON_1 + index, ABMON_1 + index, name))
            && (1..).zip(WEEKDAYS).all(|(index, name)| is_named(DAY_1 + index % 7, ABDAY_1 + index % 7, name))
            && [AM_STR, PM_STR].into_iter().zip(HALVES).all(|(item, name)| is(item, name.as_bytes()));
        let layouts = [(D_T_FMT, b'c'), (D_FMT, b'x'), (T_FMT, b'X')];
        let is_c = layouts.into_iter().all(|(item, directive)| layout(directive).is_some_and(|text| is(item, text)));
        match (is_english, is_c) {
            (true, true) => Locale::C,
            (true, false) => Locale::English,
            (false, _) => Locale::Any,
        }
    }
}
