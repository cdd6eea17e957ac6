; A shortcut takes the words of its model's arguments, and where to write the result. It gives false, having done
; nothing, where the model has to be called. !1 marks a likely branch, and !2 an unlikely one.

declare void @augury.exit(ptr, ptr) cold nounwind

declare i32 @augury.request(ptr, i32, ptr, i64, ptr) nounwind

declare i32 @augury.poll(ptr, ptr, i64, i1 zeroext, ptr) cold nounwind

declare void @augury.attach(ptr) cold nounwind

declare void @augury.squares(ptr nocapture, i64) nounwind willreturn memory(argmem: readwrite)

declare void @augury.ufunc(i32, ptr nocapture, i64) nounwind willreturn memory(argmem: readwrite)

declare zeroext i1 @augury.recheck(ptr) cold nounwind

declare void @augury.destroy(i64, ptr) nounwind

declare ptr @augury.identity() cold nounwind

declare i32 @memcmp(ptr, ptr, i64) nounwind

declare ptr @llvm.stacksave.p0()

define internal void @put(ptr %to, i64 %head, i64 %bits, ptr %owner) alwaysinline {
  store i64 %head, ptr %to
  %second = getelementptr i8, ptr %to, i64 8
  store i64 %bits, ptr %second
  %third = getelementptr i8, ptr %to, i64 16
  store ptr %owner, ptr %third
  ret void
}

define internal i64 @word(ptr %base, i64 %offset) alwaysinline {
  %address = getelementptr i8, ptr %base, i64 %offset
  %word = load i64, ptr %address
  ret i64 %word
}

define internal ptr @pointer(ptr %base, i64 %offset) alwaysinline {
  %address = getelementptr i8, ptr %base, i64 %offset
  %pointer = load ptr, ptr %address
  ret ptr %pointer
}

define internal void @copy(ptr %from, ptr %to) alwaysinline {
  %head = load i64, ptr %from
  %bits = call i64 @word(ptr %from, i64 8)
  %owner = call ptr @pointer(ptr %from, i64 16)
  call void @put(ptr %to, i64 %head, i64 %bits, ptr %owner)
  ret void
}

define internal i1 @has(i64 %head, i64 %flags) alwaysinline {
  %set = and i64 %head, %flags
  %has = icmp ne i64 %set, 0
  ret i1 %has
}

define internal void @retain(i64 %head, ptr %owner) alwaysinline {
  %is_counted = call i1 @has(i64 %head, i64 {COUNTED})
  br i1 %is_counted, label %count, label %done
count:
  %old = load i64, ptr %owner
  %new = add i64 %old, 1
  store i64 %new, ptr %owner
  br label %done
done:
  ret void
}

define internal void @release(i64 %head, ptr %owner) alwaysinline {
  %is_counted = call i1 @has(i64 %head, i64 {COUNTED})
  br i1 %is_counted, label %count, label %done
count:
  %old = load i64, ptr %owner
  %new = sub i64 %old, 1
  store i64 %new, ptr %owner
  %was_last = icmp eq i64 %new, 0
  br i1 %was_last, label %destroy, label %done
destroy:
  call void @augury.destroy(i64 %head, ptr %owner)
  br label %done
done:
  ret void
}

; For the paths that are seldom taken, where size matters more.
define internal void @release.rarely(i64 %head, ptr %owner) noinline nounwind {
  call void @release(i64 %head, ptr %owner)
  ret void
}

define internal {i64, ptr} @wrap.float(double %number, i64 %tag) alwaysinline {
  %is_nan = fcmp uno double %number, 0.0
  br i1 %is_nan, label %nan, label %done, !prof !2
nan:
  %identity = call ptr @augury.identity()
  %counted = or i64 %tag, {OWN}
  br label %done
done:
  %head = phi i64 [%tag, %0], [%counted, %nan]
  %owner = phi ptr [null, %0], [%identity, %nan]
  %half = insertvalue {i64, ptr} poison, i64 %head, 0
  %both = insertvalue {i64, ptr} %half, ptr %owner, 1
  ret {i64, ptr} %both
}

declare void @augury.detach(ptr) nounwind

define internal void @attach(ptr %machine, ptr %detached) alwaysinline {
  %state = load i64, ptr %detached
  %is_attached = icmp eq i64 %state, 0
  br i1 %is_attached, label %done, label %take, !prof !1
take:
  call void @augury.attach(ptr %machine)
  br label %done
done:
  ret void
}

define internal i1 @is.text(i64 %head, i64 %bits, ptr %text, i64 %length) alwaysinline {
  %tag = and i64 %head, 255
  %is_text = icmp eq i64 %tag, {STR}
  %size = lshr i64 %head, {SHIFT}
  %is_as_long = icmp eq i64 %size, %length
  %may_be = and i1 %is_text, %is_as_long
  br i1 %may_be, label %compare, label %no
compare:
  %bytes = inttoptr i64 %bits to ptr
  %order = call i32 @memcmp(ptr %bytes, ptr %text, i64 %length)
  %is_equal = icmp eq i32 %order, 0
  ret i1 %is_equal
no:
  ret i1 false
}

define internal i1 @recheck(ptr %machine, ptr %checked_at, ptr %epoch) alwaysinline {
  %then = load i64, ptr %checked_at
  %counter = load ptr, ptr %epoch
  %now = load i64, ptr %counter
  %is_current = icmp eq i64 %then, %now
  br i1 %is_current, label %yes, label %check, !prof !1
yes:
  ret i1 true
check:
  %holds = call i1 @augury.recheck(ptr %machine)
  ret i1 %holds
}

; An index that counts from the end, as one that counts from the start.
define internal i64 @from.start(i64 %index, i64 %length) alwaysinline {
  %is_negative = icmp slt i64 %index, 0
  %wrapped = add i64 %index, %length
  %position = select i1 %is_negative, i64 %wrapped, i64 %index
  ret i64 %position
}

; A list that has moved into its CPython object has a length of zero here, as an empty one has.
define internal i1 @shortcut.Length(i64 %head, i64 %bits, ptr %owner, ptr %out) alwaysinline {
  %is_hosted = call i1 @has(i64 %head, i64 {HOSTED})
  br i1 %is_hosted, label %hosted, label %native
hosted:
  %size = call i64 @host.length(ptr %owner)
  call void @put(ptr %out, i64 {INT}, i64 %size, ptr null)
  ret i1 true
native:
  %length = call i64 @word(ptr %owner, i64 {LENGTH})
  call void @put(ptr %out, i64 {INT}, i64 %length, ptr null)
  %object = call i64 @word(ptr %owner, i64 {OBJECT})
  %is_at_home = icmp eq i64 %object, 0
  %has_items = icmp ne i64 %length, 0
  %is_true = or i1 %is_at_home, %has_items
  ret i1 %is_true
}

; The address of an item of a native list or tuple, or null. `%refused` are flags that it must not have.
define internal ptr @place(i64 %head, ptr %owner, i64 %index, i64 %refused) alwaysinline {
  %is_refused = call i1 @has(i64 %head, i64 %refused)
  br i1 %is_refused, label %no, label %native
native:
  %length = call i64 @word(ptr %owner, i64 {LENGTH})
  %position = call i64 @from.start(i64 %index, i64 %length)
  %exists = icmp ult i64 %position, %length
  br i1 %exists, label %yes, label %no, !prof !1
yes:
  %address = getelementptr i8, ptr %owner, i64 {ITEMS}
  %items = load ptr, ptr %address, !nonnull !0, !noundef !0
  %place = getelementptr inbounds [3 x i64], ptr %items, i64 %position
  ret ptr %place
no:
  ret ptr null
}

define internal i1 @shortcut.Item(i64 %head, i64 %bits, ptr %owner, i64 %index.h, i64 %index, ptr %index.o, ptr %out) alwaysinline {
  %place = call ptr @place(i64 %head, ptr %owner, i64 %index, i64 {HOSTED})
  %is_missing = icmp eq ptr %place, null
  br i1 %is_missing, label %no, label %yes
yes:
  %item.h = call i64 @word(ptr %place, i64 0)
  %item.b = call i64 @word(ptr %place, i64 8)
  %item.o = call ptr @pointer(ptr %place, i64 16)
  call void @retain(i64 %item.h, ptr %item.o)
  call void @put(ptr %out, i64 %item.h, i64 %item.b, ptr %item.o)
  ret i1 true
no:
  ret i1 false
}

; `%read` is one of the host's routines that read an object of one type.
define internal i1 @shortcut.HostedItem(ptr %read, i64 %head, i64 %bits, ptr %owner, i64 %index.h, i64 %index, ptr %index.o, ptr %out) alwaysinline {
  %is_hosted = call i1 @has(i64 %head, i64 {HOSTED})
  br i1 %is_hosted, label %hosted, label %native
native:
  %is_done = call i1 @shortcut.Item(i64 %head, i64 %bits, ptr %owner, i64 %index.h, i64 %index, ptr null, ptr %out)
  ret i1 %is_done
hosted:
  %length = call i64 @host.length(ptr %owner)
  %position = call i64 @from.start(i64 %index, i64 %length)
  %exists = icmp ult i64 %position, %length
  br i1 %exists, label %yes, label %no, !prof !1
yes:
  %object = call ptr @host.item(i64 %head, ptr %owner, i64 %position)
  %is_pinned = call i1 @has(i64 %head, i64 {PINNED})
  call void %read(ptr %object, i1 %is_pinned, ptr %out)
  ret i1 true
no:
  ret i1 false
}

define internal i1 @shortcut.Entry(ptr %read, i64 %head, i64 %bits, ptr %owner, i64 %key.h, i64 %key.b, ptr %key.o, ptr %out) alwaysinline {
  %is_hosted = call i1 @has(i64 %head, i64 {HOSTED})
  %home = and i64 %key.h, {WHOLE_OBJECT}
  %is_object = icmp eq i64 %home, {WHOLE_OBJECT}
  %are_objects = and i1 %is_hosted, %is_object
  br i1 %are_objects, label %hosted, label %no
hosted:
  %object = call ptr @host.find(ptr %owner, ptr %key.o)
  %is_missing = icmp eq ptr %object, null
  br i1 %is_missing, label %no, label %yes
yes:
  %is_pinned = call i1 @has(i64 %head, i64 {PINNED})
  call void %read(ptr %object, i1 %is_pinned, ptr %out)
  ret i1 true
no:
  ret i1 false
}

; Whether a value cannot lead to a container, so that storing it closes no cycle.
define internal i1 @is.atom(i64 %head) alwaysinline {
  %tag = and i64 %head, 255
  %is_atom = icmp ult i64 %tag, {TUPLE}
  ret i1 %is_atom
}

define internal i1 @shortcut.Store(i64 %head, i64 %bits, ptr %owner, i64 %index.h, i64 %index, ptr %index.o, i64 %new.h, i64 %new.b, ptr %new.o, ptr %out) alwaysinline {
  %place = call ptr @place(i64 %head, ptr %owner, i64 %index, i64 {NOT_OWN})
  %exists = icmp ne ptr %place, null
  %is_atom = call i1 @is.atom(i64 %new.h)
  %is_possible = and i1 %exists, %is_atom
  br i1 %is_possible, label %yes, label %no
yes:
  %old.h = call i64 @word(ptr %place, i64 0)
  %old.o = call ptr @pointer(ptr %place, i64 16)
  call void @retain(i64 %new.h, ptr %new.o)
  call void @put(ptr %place, i64 %new.h, i64 %new.b, ptr %new.o)
  call void @release(i64 %old.h, ptr %old.o)
  call void @put(ptr %out, i64 {NONE}, i64 0, ptr null)
  ret i1 true
no:
  ret i1 false
}

define internal i1 @shortcut.Append(i64 %head, i64 %bits, ptr %owner, i64 %new.h, i64 %new.b, ptr %new.o, ptr %out) alwaysinline {
  %is_refused = call i1 @has(i64 %head, i64 {NOT_OWN})
  br i1 %is_refused, label %no, label %native
native:
  %length = call i64 @word(ptr %owner, i64 {LENGTH})
  %capacity = call i64 @word(ptr %owner, i64 {CAPACITY})
  %has_room = icmp ult i64 %length, %capacity
  %is_atom = call i1 @is.atom(i64 %new.h)
  %is_possible = and i1 %has_room, %is_atom
  br i1 %is_possible, label %yes, label %no
yes:
  %items = call ptr @pointer(ptr %owner, i64 {ITEMS})
  %place = getelementptr [3 x i64], ptr %items, i64 %length
  call void @retain(i64 %new.h, ptr %new.o)
  call void @put(ptr %place, i64 %new.h, i64 %new.b, ptr %new.o)
  %longer = add i64 %length, 1
  %address = getelementptr i8, ptr %owner, i64 {LENGTH}
  store i64 %longer, ptr %address
  call void @put(ptr %out, i64 {NONE}, i64 0, ptr null)
  ret i1 true
no:
  ret i1 false
}

define internal i1 @shortcut.TextEqual(i64 %a.h, i64 %a.b, ptr %a.o, i64 %b.h, i64 %b.b, ptr %b.o, ptr %out) alwaysinline {
  %a.size = lshr i64 %a.h, {SHIFT}
  %b.size = lshr i64 %b.h, {SHIFT}
  %is_as_long = icmp eq i64 %a.size, %b.size
  br i1 %is_as_long, label %alike, label %unequal
unequal:
  call void @put(ptr %out, i64 {BOOL}, i64 0, ptr null)
  ret i1 true
alike:
  %is_short = icmp eq i64 %a.size, 1
  br i1 %is_short, label %short, label %no
short:
  %a = call i64 @first.byte(i64 %a.b)
  %b = call i64 @first.byte(i64 %b.b)
  %is_equal = icmp eq i64 %a, %b
  %bits = zext i1 %is_equal to i64
  call void @put(ptr %out, i64 {BOOL}, i64 %bits, ptr null)
  ret i1 true
no:
  ret i1 false
}

define internal i64 @first.byte(i64 %bits) alwaysinline {
  %address = inttoptr i64 %bits to ptr
  %byte = load i8, ptr %address
  %wide = zext i8 %byte to i64
  ret i64 %wide
}

define internal i1 @shortcut.TextLength(i64 %head, i64 %bits, ptr %owner, ptr %out) alwaysinline {
  %size = lshr i64 %head, {SHIFT}
  call void @put(ptr %out, i64 {INT}, i64 %size, ptr null)
  %is_ascii = call i1 @has(i64 %head, i64 {ASCII})
  ret i1 %is_ascii
}

@augury.characters = external constant [128 x i8]

define internal i1 @shortcut.Character(i64 %head, i64 %bits, ptr %owner, i64 %index.h, i64 %index, ptr %index.o, ptr %out) alwaysinline {
  %size = lshr i64 %head, {SHIFT}
  %position = call i64 @from.start(i64 %index, i64 %size)
  %exists = icmp ult i64 %position, %size
  %is_ascii = call i1 @has(i64 %head, i64 {ASCII})
  %is_possible = and i1 %exists, %is_ascii
  br i1 %is_possible, label %yes, label %no, !prof !1
yes:
  %start = add i64 %bits, %position
  %code = call i64 @first.byte(i64 %start)
  %table = ptrtoint ptr @augury.characters to i64
  %character = add i64 %table, %code
  call void @put(ptr %out, i64 {ONE_CHARACTER}, i64 %character, ptr null)
  ret i1 true
no:
  ret i1 false
}

define internal i1 @shortcut.CharacterBefore(i64 %head, i64 %bits, ptr %owner, i64 %end.h, i64 %end, ptr %end.o, ptr %out) alwaysinline {
  %index = sub i64 %end, 1
  %is_done = call i1 @shortcut.Character(i64 %head, i64 %bits, ptr %owner, i64 %end.h, i64 %index, ptr null, ptr %out)
  ret i1 %is_done
}

; One end of a slice, within the string.
define internal i64 @bound(i64 %head, i64 %index, i64 %default, i64 %size) alwaysinline {
  %position = call i64 @from.start(i64 %index, i64 %size)
  %not_before = call i64 @llvm.smax.i64(i64 %position, i64 0)
  %within = call i64 @llvm.smin.i64(i64 %not_before, i64 %size)
  %tag = and i64 %head, 255
  %is_missing = icmp eq i64 %tag, {NONE}
  %bound = select i1 %is_missing, i64 %default, i64 %within
  ret i64 %bound
}

declare i64 @llvm.smax.i64(i64, i64)

declare i64 @llvm.smin.i64(i64, i64)

; All of a string is the string itself, with its identity.
define internal i1 @shortcut.TextSlice(i64 %head, i64 %bits, ptr %owner, i64 %start.h, i64 %start.b, ptr %start.o, i64 %stop.h, i64 %stop.b, ptr %stop.o, i64 %step.h, i64 %step.b, ptr %step.o, ptr %out) alwaysinline {
  %is_ascii = call i1 @has(i64 %head, i64 {ASCII})
  br i1 %is_ascii, label %yes, label %no, !prof !1
yes:
  %size = lshr i64 %head, {SHIFT}
  %start = call i64 @bound(i64 %start.h, i64 %start.b, i64 0, i64 %size)
  %stop = call i64 @bound(i64 %stop.h, i64 %stop.b, i64 %size, i64 %size)
  %distance = sub i64 %stop, %start
  %length = call i64 @llvm.smax.i64(i64 %distance, i64 0)
  %payload = shl i64 %length, {SHIFT}
  %flags = and i64 %head, {SHARED_BY_A_VIEW}
  %kind = or i64 %flags, {ASCII_STR}
  %view = or i64 %kind, %payload
  %is_all = icmp eq i64 %length, %size
  %part.h = select i1 %is_all, i64 %head, i64 %view
  %part.b = add i64 %bits, %start
  call void @retain(i64 %head, ptr %owner)
  call void @put(ptr %out, i64 %part.h, i64 %part.b, ptr %owner)
  ret i1 true
no:
  ret i1 false
}

; The code of a string of one byte, less `%first`, if that is below `%count`.
define internal i1 @code(i64 %head, i64 %bits, i64 %first, i64 %count, ptr %out) alwaysinline {
  %size = lshr i64 %head, {SHIFT}
  %is_one = icmp eq i64 %size, 1
  br i1 %is_one, label %yes, label %no
yes:
  %byte = call i64 @first.byte(i64 %bits)
  %code = sub i64 %byte, %first
  call void @put(ptr %out, i64 {INT}, i64 %code, ptr null)
  %is_within = icmp ult i64 %code, %count
  ret i1 %is_within
no:
  ret i1 false
}

define internal i1 @shortcut.Ordinal(i64 %head, i64 %bits, ptr %owner, ptr %out) alwaysinline {
  %is_done = call i1 @code(i64 %head, i64 %bits, i64 0, i64 128, ptr %out)
  ret i1 %is_done
}

define internal i1 @shortcut.Digit(i64 %head, i64 %bits, ptr %owner, ptr %out) alwaysinline {
  %is_done = call i1 @code(i64 %head, i64 %bits, i64 48, i64 10, ptr %out)
  ret i1 %is_done
}

define internal i1 @has.class(i64 %head, ptr %owner, ptr %class) alwaysinline {
  %tag = and i64 %head, 255
  %is_object = icmp eq i64 %tag, {AN_OBJECT}
  br i1 %is_object, label %object, label %no
object:
  %is = call i1 @host.is(ptr %owner, ptr %class)
  ret i1 %is
no:
  ret i1 false
}
