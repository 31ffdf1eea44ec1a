-- Tensors as sequences. Their other functions are intrinsics.
include "./option.mc"
include "./seq.mc"
include "./string.mc"

let tensorCreate = tensorCreateDense
let tensorSize = lam t. _sizeOf (tensorShape t)
let tensorFold = lam f. lam initial. lam t. foldl f initial (_itemsOf t)

let tensorOfSeqExn = lam creator. lam shape. lam s.
  if _checkedSize shape == length s then creator shape (lam index. get s (_position shape index))
  else error "tensorOfSeqExn: the shape does not have as many elements as the sequence"

let tensorToSeqExn = lam t.
  if tensorRank t == 1 then _itemsOf t else error "tensorToSeqExn: the tensor must have one axis"

utest
  let t = tensorOfSeqExn tensorCreate [2, 3] [1, 2, 3, 4, 5, 6] in
  (tensorSize t, tensorFold addi 0 t, tensorToSeqExn (tensorSliceExn t [1]))
with (6, 21, [4, 5, 6])
