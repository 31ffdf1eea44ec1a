-- How often each value occurs in a sequence of data, counted once per thread.
include "./copying.mc"

let tallyEntries = 1024
let largestTallied = 255

-- A hash table of `tallyEntries` entries follows it, and then the tallies themselves.
type Tallies = Struct {free : Inline Cursor, used : Int}
type Tallied = Struct {items : Int, count : Int, buffer : Int}

-- A buffer of each distinct value and its count, or 0 if some value is too large.
let countValues = lam items : Array Int. lam count. lam cursor : Cursor.
  let counts : Array Int = arrayAt "Int" (own ()).work in
  times (largestTallied + 2) (lam value. put counts value 0);
  times count (lam i.
    let value = at items i in
    let place = if value < 0 || value > largestTallied then largestTallied + 1 else value in
    put counts place (at counts place + 1));
  if at counts (largestTallied + 1) > 0 then 0 else
  let buffer : BufferHeader = takeStruct cursor "BufferHeader" in
  times (largestTallied + 1) (lam value.
    if at counts value == 0 then () else
    let pair : Array Int = arrayAt "Int" (take cursor 16) in
    put pair 0 value;
    put pair 1 (at counts value));
  let length = (cursor.next - address buffer - headerBytes) / 8 in
  buffer.capacity := length; buffer.high := length; buffer.memo := 0;
  address buffer

-- Only data outside the run's own memory is tallied, as nothing else keeps its address.
let tally = lam buffer. lam start. lam count.
  let thread = own () in
  let table : Tallies = structAt "Tallies" thread.tallies in
  let entries : Array Tallied = arrayAt "Tallied" (thread.tallies + sizeOf "Tallies") in
  let items = buffer + headerBytes + 8 * start in
  recursive let probe = lam index.
    let entry = at entries (andi index (tallyEntries - 1)) in
    if entry.items == 0 || (entry.items == items && entry.count == count) then index
    else probe (index + 1)
  in
  let entry = at entries (andi (probe (srli (items * 7046029254386353131) 32)) (tallyEntries - 1)) in
  (if table.free.next == 0 then
     table.free.next := address (itemsFrom entries tallyEntries);
     table.free.limit := thread.talliesLimit
   else ());
  let isNew = entry.items == 0 && count > 0 && (buffer < thread.runLow || buffer >= thread.runHigh) in
  (if isNew && 2 * table.used < tallyEntries && table.free.limit - table.free.next > 8192 then
     table.used := table.used + 1;
     entry.items := items;
     entry.count := count;
     entry.buffer := countValues (arrayAt "Int" items) count table.free
   else ());
  entry.buffer
