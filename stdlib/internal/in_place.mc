-- `get` and `set` on a loop's own copy of a sequence; see `corepl/passes/in_place.py`.
include "./machine.mc"

let isInside = lam buffer. lam index. index >= 0 && index < bufferLength buffer

let checkedGet = lam buffer. lam index.
  if isInside buffer index then bufferGet buffer index else get (freeze buffer) index

let overwritten = lam buffer. lam index. lam item.
  (if isInside buffer index then bufferSet buffer index item else ());
  buffer
