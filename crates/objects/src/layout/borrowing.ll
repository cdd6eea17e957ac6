; Reading an object that is expected to have one type, with no slow path and no reference. For each tag, `host.fits`
; tells whether `host.borrow` can read it. `can_borrow` in `borrowing.rs` says the same to the profile.

define internal i1 @host.has.class(i64 %address, ptr %class) alwaysinline {
  %object = inttoptr i64 %address to ptr
  %is_missing = icmp eq ptr %object, null
  br i1 %is_missing, label %no, label %look, !prof !2
look:
  %is = call i1 @host.is(ptr %object, ptr %class)
  ret i1 %is
no:
  ret i1 false
}

define internal void @host.lend(i64 %address, i64 %start, i64 %bits, ptr %out) alwaysinline {
  %object = inttoptr i64 %address to ptr
  %count = load i64, ptr %object
  %is_immortal = call i1 @has(i64 %count, i64 <IMMORTAL>)
  %counted = select i1 %is_immortal, i64 0, i64 {COUNTED}
  %whole = or i64 %start, {WHOLE_OBJECT}
  %head = or i64 %whole, %counted
  call void @put(ptr %out, i64 %head, i64 %bits, ptr %object)
  ret void
}

define internal i64 @host.second(i64 %address) alwaysinline {
  %object = inttoptr i64 %address to ptr
  %word = call i64 @word(ptr %object, i64 16)
  ret i64 %word
}

define internal i1 @host.fits.None(i64 %address) alwaysinline {
  %none = ptrtoint ptr @host.none to i64
  %fits = icmp eq i64 %address, %none
  ret i1 %fits
}

define internal void @host.borrow.None(i64 %address, ptr %out) alwaysinline {
  call void @put(ptr %out, i64 {NONE}, i64 0, ptr null)
  ret void
}

define internal i1 @host.fits.optional(ptr %other, i64 %address) alwaysinline {
  %is_none = call i1 @host.fits.None(i64 %address)
  br i1 %is_none, label %yes, label %look
look:
  %fits = call i1 %other(i64 %address)
  ret i1 %fits
yes:
  ret i1 true
}

define internal void @host.borrow.optional(ptr %other, i64 %address, ptr %out) alwaysinline {
  %is_none = call i1 @host.fits.None(i64 %address)
  br i1 %is_none, label %none, label %look
look:
  call void %other(i64 %address, ptr %out)
  ret void
none:
  call void @host.borrow.None(i64 %address, ptr %out)
  ret void
}

define internal i1 @host.fits.Float(i64 %address) alwaysinline {
  %fits = call i1 @host.has.class(i64 %address, ptr @PyFloat_Type)
  ret i1 %fits
}

define internal void @host.borrow.Float(i64 %address, ptr %out) alwaysinline {
  %bits = call i64 @host.second(i64 %address)
  call void @host.lend(i64 %address, i64 {FLOAT}, i64 %bits, ptr %out)
  ret void
}

; The number of digits of an int, with its sign.
define internal i64 @host.digits(i64 %address) alwaysinline {
  %size = call i64 @host.second(i64 %address)
  <SIGNED_DIGITS>
}

define internal i1 @host.fits.Int(i64 %address) alwaysinline {
  %is_int = call i1 @host.has.class(i64 %address, ptr @PyLong_Type)
  br i1 %is_int, label %look, label %no, !prof !1
look:
  %digits = call i64 @host.digits(i64 %address)
  %moved = add i64 %digits, 2
  %fits = icmp ult i64 %moved, 5
  ret i1 %fits
no:
  ret i1 false
}

; Every int has room for one digit, even zero.
define internal void @host.borrow.Int(i64 %address, ptr %out) alwaysinline {
start:
  %digits = call i64 @host.digits(i64 %address)
  %object = inttoptr i64 %address to ptr
  %first = getelementptr i8, ptr %object, i64 24
  %low = load i32, ptr %first
  %wide = zext i32 %low to i64
  %short = mul i64 %wide, %digits
  %moved = add i64 %digits, 1
  %is_short = icmp ult i64 %moved, 3
  br i1 %is_short, label %done, label %two, !prof !3
two:
  %second = getelementptr i8, ptr %object, i64 28
  %high = load i32, ptr %second
  %upper = zext i32 %high to i64
  %raised = shl i64 %upper, 30
  %both = or i64 %raised, %wide
  %sign = ashr i64 %digits, 1
  %long = mul i64 %both, %sign
  br label %done
done:
  %bits = phi i64 [%short, %start], [%long, %two]
  call void @host.lend(i64 %address, i64 {INT}, i64 %bits, ptr %out)
  ret void
}

@PyBool_Type = external global i8

define internal i1 @host.fits.Bool(i64 %address) alwaysinline {
  %fits = call i1 @host.has.class(i64 %address, ptr @PyBool_Type)
  ret i1 %fits
}

define internal void @host.borrow.Bool(i64 %address, ptr %out) alwaysinline {
  %bits = call i64 @host.digits(i64 %address)
  call void @put(ptr %out, i64 {BOOL}, i64 %bits, ptr null)
  ret void
}

; It must be compact and ASCII.
define internal i1 @host.fits.Str(i64 %address) alwaysinline {
  %is_str = call i1 @host.has.class(i64 %address, ptr @PyUnicode_Type)
  br i1 %is_str, label %look, label %no, !prof !1
look:
  %object = inttoptr i64 %address to ptr
  %state = call i64 @word(ptr %object, i64 32)
  %kind = and i64 %state, 96
  %fits = icmp eq i64 %kind, 96
  ret i1 %fits
no:
  ret i1 false
}

define internal void @host.borrow.Str(i64 %address, ptr %out) alwaysinline {
  %length = call i64 @host.second(i64 %address)
  %payload = shl i64 %length, {SHIFT}
  %start = or i64 %payload, {ASCII_STR}
  %bits = add i64 %address, <TEXT>
  call void @host.lend(i64 %address, i64 %start, i64 %bits, ptr %out)
  ret void
}

@PyList_Type = external global i8

define internal i1 @host.fits.List(i64 %address) alwaysinline {
  %fits = call i1 @host.has.class(i64 %address, ptr @PyList_Type)
  ret i1 %fits
}

define internal void @host.borrow.List(i64 %address, ptr %out) alwaysinline {
  call void @host.lend(i64 %address, i64 {LIST}, i64 0, ptr %out)
  ret void
}

@PyTuple_Type = external global i8

define internal i1 @host.fits.Tuple(i64 %address) alwaysinline {
  %fits = call i1 @host.has.class(i64 %address, ptr @PyTuple_Type)
  ret i1 %fits
}

define internal void @host.borrow.Tuple(i64 %address, ptr %out) alwaysinline {
  call void @host.lend(i64 %address, i64 {TUPLE}, i64 0, ptr %out)
  ret void
}

@PyDict_Type = external global i8

define internal i1 @host.fits.Dict(i64 %address) alwaysinline {
  %fits = call i1 @host.has.class(i64 %address, ptr @PyDict_Type)
  ret i1 %fits
}

define internal void @host.borrow.Dict(i64 %address, ptr %out) alwaysinline {
  call void @host.lend(i64 %address, i64 {DICT}, i64 0, ptr %out)
  ret void
}

; It must be an instance of a class that a class statement has made, such as a link of a tree.
define internal i1 @host.fits.Object(i64 %address) alwaysinline {
  %object = inttoptr i64 %address to ptr
  %is_missing = icmp eq ptr %object, null
  br i1 %is_missing, label %no, label %look, !prof !2
look:
  %fits = call i1 @host.is.instance(ptr %object)
  ret i1 %fits
no:
  ret i1 false
}

define internal void @host.borrow.Object(i64 %address, ptr %out) alwaysinline {
  call void @host.lend(i64 %address, i64 {AN_OBJECT}, i64 0, ptr %out)
  ret void
}
