; What machine code knows of CPython's objects, in LLVM IR. It is the same as what the Rust beside this file knows.
; `{NAME}` is a number of the ABI, and `<NAME>` one of this version of CPython.

@PyFloat_Type = external global i8

@PyLong_Type = external global i8

@PyUnicode_Type = external global i8

; Of a list or a tuple.
define internal i64 @host.length(ptr %object) alwaysinline {
  %length = call i64 @word(ptr %object, i64 16)
  ret i64 %length
}

define internal ptr @host.item(i64 %head, ptr %object, i64 %position) alwaysinline {
  %tag = and i64 %head, 255
  %is_list = icmp eq i64 %tag, {LIST}
  %inside = getelementptr i8, ptr %object, i64 24
  br i1 %is_list, label %list, label %read
list:
  %apart = load ptr, ptr %inside
  br label %read
read:
  %items = phi ptr [%inside, %0], [%apart, %list]
  %place = getelementptr ptr, ptr %items, i64 %position
  %item = load ptr, ptr %place
  ret ptr %item
}

define internal i1 @host.is(ptr %object, ptr %class) alwaysinline {
  %own = call ptr @pointer(ptr %object, i64 8)
  %is = icmp eq ptr %own, %class
  ret i1 %is
}

; Writes a value that points at an object, with a reference unless it is pinned or immortal.
define internal void @host.hold(ptr %object, i1 %is_pinned, i64 %head, i64 %bits, ptr %out) alwaysinline {
  br i1 %is_pinned, label %lend, label %look
look:
  %count = load i64, ptr %object
  %is_immortal = call i1 @has(i64 %count, i64 <IMMORTAL>)
  br i1 %is_immortal, label %lend, label %take
take:
  %more = add i64 %count, 1
  store i64 %more, ptr %object
  %counted = or i64 %head, {COUNTED}
  call void @put(ptr %out, i64 %counted, i64 %bits, ptr %object)
  ret void
lend:
  call void @put(ptr %out, i64 %head, i64 %bits, ptr %object)
  ret void
}

define internal i1 @host.Float(ptr %object, i1 %is_pinned, ptr %out) alwaysinline {
  %is_float = call i1 @host.is(ptr %object, ptr @PyFloat_Type)
  br i1 %is_float, label %yes, label %no
yes:
  %bits = call i64 @word(ptr %object, i64 16)
  call void @host.hold(ptr %object, i1 %is_pinned, i64 {HOSTED_FLOAT}, i64 %bits, ptr %out)
  ret i1 true
no:
  ret i1 false
}

; An int of one digit that is positive.
define internal i1 @host.Int(ptr %object, i1 %is_pinned, ptr %out) alwaysinline {
  %is_int = call i1 @host.is(ptr %object, ptr @PyLong_Type)
  br i1 %is_int, label %int, label %no
int:
  %size = call i64 @word(ptr %object, i64 16)
  %is_short = icmp eq i64 %size, <ONE_DIGIT>
  br i1 %is_short, label %yes, label %no
yes:
  %address = getelementptr i8, ptr %object, i64 24
  %digit = load i32, ptr %address
  %bits = zext i32 %digit to i64
  call void @host.hold(ptr %object, i1 %is_pinned, i64 {HOSTED_INT}, i64 %bits, ptr %out)
  ret i1 true
no:
  ret i1 false
}

; A string that is compact and ASCII.
define internal i1 @host.Str(ptr %object, i1 %is_pinned, ptr %out) alwaysinline {
  %is_str = call i1 @host.is(ptr %object, ptr @PyUnicode_Type)
  br i1 %is_str, label %str, label %no
str:
  %state = call i64 @word(ptr %object, i64 32)
  %kind = and i64 %state, 96
  %is_ascii = icmp eq i64 %kind, 96
  br i1 %is_ascii, label %yes, label %no
yes:
  %length = call i64 @word(ptr %object, i64 16)
  %payload = shl i64 %length, {SHIFT}
  %head = or i64 %payload, {HOSTED_STR}
  %start = getelementptr i8, ptr %object, i64 <TEXT>
  %bits = ptrtoint ptr %start to i64
  call void @host.hold(ptr %object, i1 %is_pinned, i64 %head, i64 %bits, ptr %out)
  ret i1 true
no:
  ret i1 false
}
