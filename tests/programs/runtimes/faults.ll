; Faults if it is given an argument, and otherwise aborts.
declare void @abort()

define i32 @main(i32 %count) {
  %alone = icmp eq i32 %count, 1
  br i1 %alone, label %give_up, label %fault
give_up:
  call void @abort()
  unreachable
fault:
  store volatile i32 1, i32* inttoptr (i64 64 to i32*)
  ret i32 0
}
