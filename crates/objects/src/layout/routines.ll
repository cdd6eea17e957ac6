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
  %inside = getelementptr i8, ptr %object, i64 <ITEMS>
  br i1 %is_list, label %list, label %read
list:
  %apart = call ptr @pointer(ptr %object, i64 24)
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

declare void @host.unbox(ptr, i1 zeroext, ptr) nounwind

declare i64 @host.species(i64, ptr) nounwind willreturn memory(read)

declare i64 @host.field(ptr, i32) nounwind willreturn memory(read)

; This and the routines that follow it read any object. Each is quick for the type that it is named after.
define internal void @host.Object(ptr %object, i1 %is_pinned, ptr %out) alwaysinline {
  %value = alloca [3 x i64]
  call void @host.unbox(ptr %object, i1 %is_pinned, ptr %value)
  call void @copy(ptr %value, ptr %out)
  ret void
}

define internal void @host.Float(ptr %object, i1 %is_pinned, ptr %out) alwaysinline {
  %is_float = call i1 @host.is(ptr %object, ptr @PyFloat_Type)
  br i1 %is_float, label %yes, label %no
yes:
  %bits = call i64 @word(ptr %object, i64 16)
  call void @host.hold(ptr %object, i1 %is_pinned, i64 {HOSTED_FLOAT}, i64 %bits, ptr %out)
  ret void
no:
  call void @host.Object(ptr %object, i1 %is_pinned, ptr %out)
  ret void
}

define internal void @host.Int(ptr %object, i1 %is_pinned, ptr %out) alwaysinline {
  %is_int = call i1 @host.is(ptr %object, ptr @PyLong_Type)
  br i1 %is_int, label %int, label %no
int:
  %address = ptrtoint ptr %object to i64
  %digits = call i64 @host.digits(i64 %address)
  %moved = add i64 %digits, 1
  %is_short = icmp ult i64 %moved, 3
  br i1 %is_short, label %yes, label %no
yes:
  %first = getelementptr i8, ptr %object, i64 24
  %digit = load i32, ptr %first
  %size = zext i32 %digit to i64
  %bits = mul i64 %size, %digits
  call void @host.hold(ptr %object, i1 %is_pinned, i64 {HOSTED_INT}, i64 %bits, ptr %out)
  ret void
no:
  call void @host.Object(ptr %object, i1 %is_pinned, ptr %out)
  ret void
}

define internal void @host.container(ptr %class, i64 %tag, ptr %object, i1 %is_pinned, ptr %out) alwaysinline {
  %is_it = call i1 @host.is(ptr %object, ptr %class)
  br i1 %is_it, label %yes, label %no
yes:
  %pinned = select i1 %is_pinned, i64 {PINNED}, i64 0
  %whole = or i64 %tag, {WHOLE_OBJECT}
  %head = or i64 %whole, %pinned
  call void @host.hold(ptr %object, i1 %is_pinned, i64 %head, i64 0, ptr %out)
  ret void
no:
  call void @host.Object(ptr %object, i1 %is_pinned, ptr %out)
  ret void
}

define internal void @host.List(ptr %object, i1 %is_pinned, ptr %out) alwaysinline {
  call void @host.container(ptr @PyList_Type, i64 {LIST}, ptr %object, i1 %is_pinned, ptr %out)
  ret void
}

define internal void @host.Tuple(ptr %object, i1 %is_pinned, ptr %out) alwaysinline {
  call void @host.container(ptr @PyTuple_Type, i64 {TUPLE}, ptr %object, i1 %is_pinned, ptr %out)
  ret void
}

define internal void @host.Dict(ptr %object, i1 %is_pinned, ptr %out) alwaysinline {
  call void @host.container(ptr @PyDict_Type, i64 {DICT}, ptr %object, i1 %is_pinned, ptr %out)
  ret void
}

; A string that is compact and ASCII.
define internal void @host.Str(ptr %object, i1 %is_pinned, ptr %out) alwaysinline {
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
  ret void
no:
  call void @host.Object(ptr %object, i1 %is_pinned, ptr %out)
  ret void
}

; The value under a key that is this very string, in a small dict of strings that has its own keys. Otherwise null.
define internal ptr @host.find(ptr %dict, ptr %key) noinline nounwind memory(read) {
start:
  %keys = call ptr @pointer(ptr %dict, i64 32)
  %split = call i64 @word(ptr %dict, i64 40)
  %sizes = call i64 @word(ptr %keys, i64 8)
  %log2 = and i64 %sizes, 255
  %is_small = icmp ult i64 %log2, 8
  %has_strings = call i1 @has(i64 %sizes, i64 u0xFF0000)
  %is_whole = icmp eq i64 %split, 0
  %is_plain = and i1 %has_strings, %is_whole
  %is_suited = and i1 %is_small, %is_plain
  br i1 %is_suited, label %prepare, label %no, !prof !1
prepare:
  %slots = shl i64 1, %log2
  %mask = sub i64 %slots, 1
  %indices = getelementptr i8, ptr %keys, i64 32
  %entries = getelementptr i8, ptr %indices, i64 %slots
  %hash = call i64 @word(ptr %key, i64 24)
  br label %probe
probe:
  %unmasked = phi i64 [%hash, %prepare], [%next, %move]
  %upper = phi i64 [%hash, %prepare], [%lower, %move]
  %slot = and i64 %unmasked, %mask
  %place = getelementptr i8, ptr %indices, i64 %slot
  %index = load i8, ptr %place
  %is_vacant = icmp slt i8 %index, 0
  br i1 %is_vacant, label %no, label %look
look:
  %entry = getelementptr [2 x ptr], ptr %entries, i8 %index
  %stored = load ptr, ptr %entry
  %is_found = icmp eq ptr %stored, %key
  br i1 %is_found, label %yes, label %move
move:
  %lower = lshr i64 %upper, 5
  %times = mul i64 %slot, 5
  %step = add i64 %lower, 1
  %next = add i64 %times, %step
  br label %probe
yes:
  %value = call ptr @pointer(ptr %entry, i64 8)
  ret ptr %value
no:
  ret ptr null
}

define internal ptr @host.values(ptr %object) alwaysinline {
  <VALUES>
  ret ptr %values
}

define internal void @host.optional(ptr %read, ptr %object, ptr %out) alwaysinline {
  %is_missing = icmp eq ptr %object, null
  br i1 %is_missing, label %missing, label %there, !prof !2
there:
  call void %read(ptr %object, i1 false, ptr %out)
  ret void
missing:
  call void @put(ptr %out, i64 0, i64 0, ptr null)
  ret void
}

; This and the next three are the shortcuts of `instance.get`, one for each kind of seat.
define internal i1 @shortcut.Seat.Fixed(ptr %read, i64 %offset, ptr %instance, ptr %out) alwaysinline {
  %object = call ptr @pointer(ptr %instance, i64 %offset)
  call void @host.optional(ptr %read, ptr %object, ptr %out)
  ret i1 true
}

define internal i1 @shortcut.Seat.Item(ptr %read, i64 %index, ptr %instance, ptr %out) alwaysinline {
  %length = call i64 @host.length(ptr %instance)
  %exists = icmp ult i64 %index, %length
  br i1 %exists, label %yes, label %no, !prof !1
yes:
  %object = call ptr @host.item(i64 {TUPLE}, ptr %instance, i64 %index)
  call void %read(ptr %object, i1 false, ptr %out)
  ret i1 true
no:
  ret i1 false
}

define internal i1 @shortcut.Seat.Shared(ptr %read, i64 %index, ptr %instance, ptr %out) alwaysinline {
  %values = call ptr @host.values(ptr %instance)
  %has_moved = icmp eq ptr %values, null
  br i1 %has_moved, label %no, label %yes, !prof !2
yes:
  %place = getelementptr ptr, ptr %values, i64 %index
  %object = load ptr, ptr %place
  call void @host.optional(ptr %read, ptr %object, ptr %out)
  ret i1 true
no:
  ret i1 false
}

define internal i1 @shortcut.Seat.Unshared(ptr %read, i64 %index, ptr %instance, ptr %out) alwaysinline {
  %values = call ptr @host.values(ptr %instance)
  %is_at_home = icmp ne ptr %values, null
  call void @put(ptr %out, i64 0, i64 0, ptr null)
  ret i1 %is_at_home
}

@host.none = external global i8

define internal i1 @host.is.instance(ptr %object) alwaysinline {
  %class = call ptr @pointer(ptr %object, i64 8)
  %new = call ptr @pointer(ptr %class, i64 <NEW>)
  %is_plain = icmp eq ptr %new, @host.new
  %flags = call i64 @word(ptr %class, i64 <FLAGS>)
  %is_on_heap = call i1 @has(i64 %flags, i64 512)
  %is_instance = and i1 %is_plain, %is_on_heap
  ret i1 %is_instance
}

; Reads None or an instance of a class that a class statement has made, such as a link of a tree.
define internal void @host.Link(ptr %object, i1 %is_pinned, ptr %out) alwaysinline {
  %is_none = icmp eq ptr %object, @host.none
  br i1 %is_none, label %none, label %other
none:
  call void @put(ptr %out, i64 {NONE}, i64 0, ptr null)
  ret void
other:
  %is_instance = call i1 @host.is.instance(ptr %object)
  br i1 %is_instance, label %yes, label %no, !prof !1
yes:
  call void @host.hold(ptr %object, i1 %is_pinned, i64 {HOSTED_OBJECT}, i64 0, ptr %out)
  ret void
no:
  call void @host.Object(ptr %object, i1 %is_pinned, ptr %out)
  ret void
}

@host.new = external global i8
