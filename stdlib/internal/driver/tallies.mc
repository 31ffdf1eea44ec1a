-- How often each value occurs in a sequence of data, counted once per thread.
include "./copying.mc"

let tallyEntries = 1024
let largestTallied = 255

let countValues = lam items. lam count. lam cursor.
  let counts = own "work" in
  times (largestTallied + 2) (lam value. poke counts (8 * value) 0);
  times count (lam i.
    let value = peek items (8 * i) in
    let place = 8 * (if value < 0 || value > largestTallied then largestTallied + 1 else value) in
    poke counts place (peek counts place + 1));
  let buffer = peek cursor 0 in
  if peek counts (8 * (largestTallied + 1)) > 0 then 0 else
  take cursor (abi "buffer.size");
  times (largestTallied + 1) (lam value.
    if peek counts (8 * value) == 0 then () else
    let pair = take cursor 16 in
    poke pair 0 value;
    poke pair 8 (peek counts (8 * value)));
  let length = (peek cursor 0 - buffer - abi "buffer.size") / 8 in
  poke buffer (abi "buffer.capacity") length;
  poke buffer (abi "buffer.high") length;
  poke buffer (abi "buffer.memo") 0;
  buffer

-- The table is [cursor, limit, entries in use, unused], then [items, count, tally] entries.
-- Only data outside the run's own memory is tallied, as nothing else keeps its address.
let tally = lam buffer. lam start. lam count.
  let table = own "tallies" in
  let items = buffer + abi "buffer.size" + 8 * start in
  recursive let probe = lam index.
    let entry = table + 32 + 24 * andi index (tallyEntries - 1) in
    if peek entry 0 == 0 || (peek entry 0 == items && peek entry 8 == count) then entry
    else probe (index + 1)
  in
  let entry = probe (srli (items * 7046029254386353131) 32) in
  (if peek table 0 == 0
   then poke table 0 (table + 32 + 24 * tallyEntries); poke table 8 (own "talliesLimit") else ());
  let isNew = peek entry 0 == 0 && count > 0 && (buffer < own "runLow" || buffer >= own "runHigh") in
  (if isNew && 2 * peek table 16 < tallyEntries && peek table 8 - peek table 0 > 8192 then
     poke table 16 (peek table 16 + 1);
     poke entry 0 items;
     poke entry 8 count;
     poke entry 16 (countValues items count table)
   else ());
  peek entry 16
