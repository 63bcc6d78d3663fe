; passes: inferattrs

declare i32 @reads() memory(read) willreturn

define void @keep_definition() memory(read) {
  %v = call i32 @reads()
  ret void
}
