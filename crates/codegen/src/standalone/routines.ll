; These take the place of the hooks and of the host's routines. `<NAME>` is a number that `mod.rs` fills in.

declare ptr @malloc(i64) nounwind

declare ptr @calloc(i64, i64) nounwind

declare void @free(ptr) nounwind

declare i64 @strlen(ptr) nounwind

declare double @pow(double, double)

@augury.characters = private constant [128 x i8] c"<CHARACTERS>"

; The innermost frame leaves first, and its status stays.
define internal void @augury.exit(ptr %machine, ptr %words) alwaysinline {
  %new = call i64 @word(ptr %words, i64 8)
  %place = getelementptr i8, ptr %machine, i64 <STATUS>
  %old = load i64, ptr %place
  %is_first = icmp eq i64 %old, 0
  %status = select i1 %is_first, i64 %new, i64 %old
  store i64 %status, ptr %place
  ret void
}

define internal i1 @recheck(ptr %machine, ptr %checked_at, ptr %epoch) alwaysinline {
  ret i1 true
}

; An array is one block: its items, and then its count and the address of the block. So `free` takes its first item.
define internal i32 @augury.request(ptr %machine, i32 %id, ptr %args, i64 %count, ptr %out) alwaysinline {
  %size = call i64 @word(ptr %args, i64 8)
  %padded = add i64 %size, 7
  %end = and i64 %padded, -8
  %all = add i64 %end, 16
  %flag = getelementptr i8, ptr @array.is_zeroed, i32 %id
  %is_zeroed = load i1, ptr %flag
  br i1 %is_zeroed, label %zeroed, label %bare
zeroed:
  %zeros = call ptr @calloc(i64 %all, i64 1)
  br label %look
bare:
  %room = call ptr @malloc(i64 %all)
  br label %look
look:
  %block = phi ptr [%zeros, %zeroed], [%room, %bare]
  %is_missing = icmp eq ptr %block, null
  br i1 %is_missing, label %no, label %yes, !prof !2
yes:
  %owner = getelementptr i8, ptr %block, i64 %end
  store i64 1, ptr %owner
  %second = getelementptr i8, ptr %owner, i64 8
  store ptr %block, ptr %second
  %items = ptrtoint ptr %block to i64
  %head = or i64 <OBJECT>, {COUNTED}
  call void @put(ptr %out, i64 %head, i64 %items, ptr %owner)
  ret i32 0
no:
  call void @put(ptr %out, i64 0, i64 0, ptr null)
  ret i32 1
}

define internal void @augury.destroy(i64 %head, ptr %owner) nounwind {
  %tag = and i64 %head, 255
  %is_array = icmp eq i64 %tag, <OBJECT>
  br i1 %is_array, label %array, label %other
array:
  %block = call ptr @pointer(ptr %owner, i64 8)
  call void @free(ptr %block)
  ret void
other:
  call void @runtime.destroy(i64 %head, ptr %owner)
  ret void
}

define internal void @augury.squares(ptr %lanes, i64 %count) noinline nounwind {
start:
  br label %next
next:
  %index = phi i64 [0, %start], [%following, %next]
  %place = getelementptr double, ptr %lanes, i64 %index
  %number = load double, ptr %place
  %square = call double @pow(double %number, double 2.0) nobuiltin
  store double %square, ptr %place
  %following = add i64 %index, 1
  %has_more = icmp ult i64 %following, %count
  br i1 %has_more, label %next, label %done
done:
  ret void
}

; No container is a CPython object.
define internal i64 @host.length(ptr %object) alwaysinline {
  unreachable
}

define internal i1 @shortcut.HostedItem(ptr %read, i64 %head, i64 %bits, ptr %owner, i64 %index.h, i64 %index, ptr %index.o, ptr %out) alwaysinline {
  %is_done = call i1 @shortcut.Item(i64 %head, i64 %bits, ptr %owner, i64 %index.h, i64 %index, ptr null, ptr %out)
  ret i1 %is_done
}

define internal i1 @shortcut.Entry(ptr %read, i64 %head, i64 %bits, ptr %owner, i64 %key.h, i64 %key.b, ptr %key.o, ptr %out) alwaysinline {
  ret i1 false
}

; With no profile, no item is expected to have one type.
@host.Object = private constant i8 0

; The size of a string that a zero ends. A null pointer has none.
define internal i64 @text.size(ptr %start) alwaysinline {
  %is_null = icmp eq ptr %start, null
  br i1 %is_null, label %no, label %yes
yes:
  %size = call i64 @strlen(ptr %start)
  ret i64 %size
no:
  ret i64 -1
}

; Writes the value of a string or of bytes that C has lent, if they are valid.
define internal i1 @text.take(ptr %start, i64 %size, i64 %tag, i1 %is_text, ptr %out) alwaysinline {
  %is_null = icmp eq ptr %start, null
  %limit = select i1 %is_null, i64 1, i64 u0x800000000000
  %is_size = icmp ult i64 %size, %limit
  br i1 %is_size, label %sized, label %no
sized:
  br i1 %is_text, label %check, label %yes
check:
  %flag = call i64 @text.check(ptr %start, i64 %size)
  %is_valid = icmp sge i64 %flag, 0
  br i1 %is_valid, label %yes, label %no
yes:
  %ascii = phi i64 [0, %sized], [%flag, %check]
  %payload = shl i64 %size, {SHIFT}
  %kind = or i64 %tag, %ascii
  %head = or i64 %kind, %payload
  %first = select i1 %is_null, ptr @augury.characters, ptr %start
  %bits = ptrtoint ptr %first to i64
  call void @put(ptr %out, i64 %head, i64 %bits, ptr null)
  ret i1 true
no:
  ret i1 false
}

; The flag for ASCII, zero for other UTF-8, and -1 for what is not UTF-8. `%low` and `%high` bound the next byte of a
; code point: they keep out the long forms, the surrogates, and all beyond U+10FFFF.
define internal i64 @text.check(ptr %start, i64 %size) nounwind {
begin:
  br label %next
next:
  %at = phi i64 [0, %begin], [%after, %single], [%skipped, %word], [%further, %follows]
  %flag = phi i64 [{ASCII}, %begin], [%flag, %single], [%flag, %word], [0, %follows]
  %left = sub i64 %size, %at
  %place = getelementptr i8, ptr %start, i64 %at
  %has_word = icmp uge i64 %left, 8
  br i1 %has_word, label %word, label %tail
word:
  %eight = load i64, ptr %place, align 1
  %skipped = add i64 %at, 8
  %is_mixed = call i1 @has(i64 %eight, i64 u0x8080808080808080)
  br i1 %is_mixed, label %single, label %next
tail:
  %is_over = icmp eq i64 %left, 0
  br i1 %is_over, label %done, label %single
single:
  %lead = load i8, ptr %place
  %after = add i64 %at, 1
  %is_ascii = icmp sge i8 %lead, 0
  br i1 %is_ascii, label %next, label %several
several:
  %rank = sub i8 %lead, u0xC2
  %is_lead = icmp ult i8 %rank, 51
  %has_three = icmp uge i8 %lead, u0xE0
  %has_four = icmp uge i8 %lead, u0xF0
  %short = select i1 %has_three, i64 3, i64 2
  %length = select i1 %has_four, i64 4, i64 %short
  %end = add i64 %at, %length
  %is_whole = icmp ule i64 %length, %left
  %is_e0 = icmp eq i8 %lead, u0xE0
  %is_ed = icmp eq i8 %lead, u0xED
  %is_f0 = icmp eq i8 %lead, u0xF0
  %is_f4 = icmp eq i8 %lead, u0xF4
  %least.3 = select i1 %is_e0, i8 u0xA0, i8 u0x80
  %least = select i1 %is_f0, i8 u0x90, i8 %least.3
  %most.3 = select i1 %is_ed, i8 u0x9F, i8 u0xBF
  %most = select i1 %is_f4, i8 u0x8F, i8 %most.3
  %may_be = and i1 %is_lead, %is_whole
  br i1 %may_be, label %inside, label %invalid
inside:
  %inner = phi i64 [%after, %several], [%further, %follows]
  %low = phi i8 [%least, %several], [u0x80, %follows]
  %high = phi i8 [%most, %several], [u0xBF, %follows]
  %there = getelementptr i8, ptr %start, i64 %inner
  %byte = load i8, ptr %there
  %is_above = icmp uge i8 %byte, %low
  %is_below = icmp ule i8 %byte, %high
  %fits = and i1 %is_above, %is_below
  br i1 %fits, label %follows, label %invalid
follows:
  %further = add i64 %inner, 1
  %is_complete = icmp eq i64 %further, %end
  br i1 %is_complete, label %next, label %inside
invalid:
  ret i64 -1
done:
  ret i64 %flag
}

; -- For each type of float

; As `augury_runtime::number::pairwise`.
define internal double @augury.sum.NAME(i64 %first, i64 %count, i64 %stride) alwaysinline {
  %start = inttoptr i64 %first to ptr
  %halves = call REAL @halves.NAME(ptr %start, i64 %count, i64 %stride)
  %total = fadd REAL 0.0, %halves
  %wide = WIDEN REAL %total to double
  ret double %wide
}

define internal REAL @halves.NAME(ptr %start, i64 %count, i64 %stride) nounwind {
begin:
  %is_long = icmp ugt i64 %count, 128
  br i1 %is_long, label %halve, label %run
halve:
  %about = lshr i64 %count, 1
  %half = and i64 %about, -8
  %rest = sub i64 %count, %half
  %distance = mul i64 %half, %stride
  %middle = getelementptr i8, ptr %start, i64 %distance
  %left = call REAL @halves.NAME(ptr %start, i64 %half, i64 %stride)
  %right = call REAL @halves.NAME(ptr %middle, i64 %rest, i64 %stride)
  %both = fadd REAL %left, %right
  ret REAL %both
run:
  %whole = and i64 %count, -8
  br label %rows
rows:
  %row = phi i64 [0, %run], [%next_row, %add_row]
  %columns = phi <8 x REAL> [splat (REAL -0.0), %run], [%added, %add_row]
  %has_row = icmp ult i64 %row, %whole
  br i1 %has_row, label %add_row, label %fold
add_row:
  %items = call <8 x REAL> @row.NAME(ptr %start, i64 %row, i64 %stride)
  %added = fadd <8 x REAL> %columns, %items
  %next_row = add i64 %row, 8
  br label %rows
fold:
  %even = shufflevector <8 x REAL> %columns, <8 x REAL> poison, <4 x i32> <i32 0, i32 2, i32 4, i32 6>
  %odd = shufflevector <8 x REAL> %columns, <8 x REAL> poison, <4 x i32> <i32 1, i32 3, i32 5, i32 7>
  %pairs = fadd <4 x REAL> %even, %odd
  %firsts = shufflevector <4 x REAL> %pairs, <4 x REAL> poison, <2 x i32> <i32 0, i32 2>
  %seconds = shufflevector <4 x REAL> %pairs, <4 x REAL> poison, <2 x i32> <i32 1, i32 3>
  %fours = fadd <2 x REAL> %firsts, %seconds
  %front = extractelement <2 x REAL> %fours, i32 0
  %back = extractelement <2 x REAL> %fours, i32 1
  %folded = fadd REAL %front, %back
  br label %singles
singles:
  %index = phi i64 [%whole, %fold], [%following, %add_one]
  %total = phi REAL [%folded, %fold], [%more, %add_one]
  %has_one = icmp ult i64 %index, %count
  br i1 %has_one, label %add_one, label %done
add_one:
  %item = call REAL @item.NAME(ptr %start, i64 %index, i64 %stride)
  %more = fadd REAL %total, %item
  %following = add i64 %index, 1
  br label %singles
done:
  ret REAL %total
}

define internal REAL @item.NAME(ptr %start, i64 %index, i64 %stride) alwaysinline {
  %distance = mul i64 %index, %stride
  %place = getelementptr i8, ptr %start, i64 %distance
  %item = load REAL, ptr %place, align 1
  ret REAL %item
}

define internal <8 x REAL> @row.NAME(ptr %start, i64 %first, i64 %stride) alwaysinline {
begin:
  %is_dense = icmp eq i64 %stride, ptrtoint (ptr getelementptr (REAL, ptr null, i64 1) to i64)
  br i1 %is_dense, label %dense, label %next
dense:
  %place = getelementptr REAL, ptr %start, i64 %first
  %all = load <8 x REAL>, ptr %place, align 1
  ret <8 x REAL> %all
next:
  %lane = phi i64 [0, %begin], [%following, %next]
  %some = phi <8 x REAL> [poison, %begin], [%more, %next]
  %index = add i64 %first, %lane
  %item = call REAL @item.NAME(ptr %start, i64 %index, i64 %stride)
  %more = insertelement <8 x REAL> %some, REAL %item, i64 %lane
  %following = add i64 %lane, 1
  %has_more = icmp ult i64 %following, 8
  br i1 %has_more, label %next, label %done
done:
  ret <8 x REAL> %more
}

; -- With no runtime

define internal i1 @runtime.start() alwaysinline {
  ret i1 true
}

define internal void @runtime.destroy(i64 %head, ptr %owner) alwaysinline {
  unreachable
}

; Nothing is there to ask a NaN for its identity.
define internal {i64, ptr} @wrap.float(double %number, i64 %tag) alwaysinline {
  %both = insertvalue {i64, ptr} zeroinitializer, i64 %tag, 0
  ret {i64, ptr} %both
}

; -- With the runtime

declare zeroext i1 @augury_start_runtime(ptr, ptr, i64, ptr, ptr) cold nounwind

@runtime.is_ready = internal global i8 0

define internal i1 @runtime.start() alwaysinline {
  %flag = load atomic i8, ptr @runtime.is_ready acquire, align 1
  %is_ready = icmp ne i8 %flag, 0
  br i1 %is_ready, label %yes, label %start, !prof !1
yes:
  ret i1 true
start:
  %size = load i64, ptr @runtime.manifest.size
  %has_started = call i1 @augury_start_runtime(ptr @runtime.is_ready, ptr @runtime.manifest, i64 %size, ptr @augury.constants, ptr @runtime.table)
  ret i1 %has_started
}

define internal void @runtime.destroy(i64 %head, ptr %owner) alwaysinline {
  %destroy = call ptr @pointer(ptr @runtime.table, i64 0)
  call void %destroy(i64 %head, ptr %owner) nounwind
  ret void
}

define internal ptr @augury.identity() alwaysinline {
  %make = call ptr @pointer(ptr @runtime.table, i64 8)
  %identity = call ptr %make() nounwind
  ret ptr %identity
}
