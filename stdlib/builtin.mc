-- The intrinsics that are written in CorePPL. Every file sees them.
include "./internal/machine.mc"

-- Sequences. Each traversal is a `loop` or a `create`, which the rewrites read as a plate.

let createList = create
let createRope = create
let isList : all a. [a] -> Bool = lam. false
let isRope : all a. [a] -> Bool = lam. true
let null = lam s. eqi (length s) 0

let head = lam s. if null s then error "head of an empty sequence" else itemAt s 0
let tail = lam s. if null s then s else slice s 1 (length s - 1)
let reverse = lam s. create (length s) (lam i. itemAt s (length s - 1 - i))

let set = lam s. lam index. lam x.
  if index < 0 || index >= length s then error "set: the index is outside the sequence"
  else create (length s) (lam i. if i == index then x else itemAt s i)

let splitAt = lam s. lam index.
  if index < 0 || index > length s then error "splitAt: the index is outside the sequence"
  else (slice s 0 index, slice s index (length s - index))

let subsequence = lam s. lam start. lam count.
  let left = length s - start in
  if start < 0 || left < 0 then error "subsequence: the start is outside the sequence"
  else slice s start (if count > left then left else if count < 0 then 0 else count)

let map = lam f. lam s. create (length s) (lam i. f (itemAt s i))
let mapi = lam f. lam s. create (length s) (lam i. f i (itemAt s i))
let foldl = lam f. lam initial. lam s. loop (length s) initial (lam acc. lam i. f acc (itemAt s i))

let foldr = lam f. lam initial. lam s.
  loop (length s) initial (lam acc. lam i. f (itemAt s (length s - 1 - i)) acc)

let iter : all a. (a -> ()) -> [a] -> () = lam f. lam s.
  loop (length s) () (lam. lam i. f (itemAt s i))

let iteri : all a. (Int -> a -> ()) -> [a] -> () = lam f. lam s.
  loop (length s) () (lam. lam i. f i (itemAt s i))

-- A quotient that fades smoothly, from a / b where b is 1 or more to 0 where it is a half or less.
let smoothdivf = lam a : Float. lam b : Float.
  if b <= 0.5 then 0.0 else if b >= 1.0 then a / b else
  let rising = exp (-1.0 / (b - 0.5)) in
  a * (rising / (rising + exp (-1.0 / (1.0 - b)))) / b

-- Text and the outside world

let float2string = lam x : Float. pureHost "float2string" x
let string2float = lam text : String. hostFloat "string2float" text
let stringIsFloat = lam text : String. hostFloat "stringIsFloat" text > 0.0

let print = lam text : String. host "print" text; ()
let printError = lam text : String. host "printError" text; ()
let dprint = lam x. print (show x)
let flushStdout : () -> () = lam. host "flushStdout" (); ()
let flushStderr : () -> () = lam. host "flushStderr" (); ()
let readLine : () -> String = lam. host "readLine" ()

let readFile = lam path : String. host "readFile" path
let writeFile = lam path : String. lam text : String. host "writeFile" (path, text); ()
let fileExists = lam path : String. hostFloat "fileExists" path > 0.0
let deleteFile = lam path : String. host "deleteFile" path; ()

let exit : all a. Int -> a = lam status. host "exit" status; error "the program has exited"
let wallTimeMs : () -> Float = lam. hostFloat "wallTimeMs" ()

-- A model takes its input through `external` declarations, so there are no further arguments.
let argv = ["corepl"]

let gensym : () -> Symbol = lam. unsafeCoerce (freshInt ())
let eqsym = lam a : Symbol. lam b : Symbol. eqi (unsafeCoerce a) (unsafeCoerce b)

let randSetSeed = reseed

let randIntU = lam low : Int. lam high : Int.
  let count = high - low in
  -- A draw from the last, incomplete run of `count` numbers overflows the test.
  recursive let draw = lam.
    let bits = srli (randomBits ()) 1 in
    let offset = modi bits count in
    if bits - offset + (count - 1) >= 0 then low + offset else draw ()
  in
  if low < high && count > 0 then draw ()
  else error "a random Int needs a range of between 1 and 2^63 - 1 values"

-- Tensors: row-major views of a buffer.

type #type"Tensor" a
con TensorView : all a. {items : Buffer a, offset : Int, shape : [Int]} -> Tensor[a]

let _view = lam t. match t with TensorView view in view
let _sizeOf = lam shape. foldl muli 1 shape

let _checkedSize = lam shape.
  foldl (lam size. lam extent.
    if extent < 0 then error "a tensor's shape cannot be negative"
    else if int2float size * int2float extent > 1e18 then error "the tensor is too large"
    else size * extent) 1 shape

-- The row-major position of `index` among the leading axes of `shape`.
let _position = lam shape : [Int]. lam index : [Int].
  loop (length index) 0 (lam position. lam axis.
    let i = itemAt index axis in
    let extent = itemAt shape axis in
    if i < 0 || i >= extent then error "the index is outside the tensor"
    else position * extent + i)

let _indexAt = lam shape : [Int]. lam position.
  mapi (lam axis. lam extent.
    let stride = _sizeOf (slice shape (axis + 1) (length shape - axis - 1)) in
    modi (divi position stride) extent) shape

let _address = lam t. lam index.
  let view = _view t in
  if length index != length view.shape then error "a tensor needs one index for each of its axes"
  else view.offset + _position view.shape index

let _linearAddress = lam t. lam i.
  let view = _view t in
  if i < 0 || i >= _sizeOf view.shape then error "the index is outside the tensor"
  else view.offset + i

let _tensorOf = lam shape. lam items. TensorView {items = thaw items, offset = 0, shape = shape}

let _itemsOf = lam t.
  let view = _view t in
  create (_sizeOf view.shape) (lam i. bufferGet view.items (view.offset + i))

let tensorCreateDense = lam shape. lam f.
  _tensorOf shape (create (_checkedSize shape) (lam position. f (_indexAt shape position)))

let tensorCreateCArrayFloat : [Int] -> ([Int] -> Float) -> Tensor[Float] = tensorCreateDense
let tensorCreateCArrayInt : [Int] -> ([Int] -> Int) -> Tensor[Int] = tensorCreateDense
let tensorCreateUninitFloat = lam shape. tensorCreateDense shape (lam. 0.0)
let tensorCreateUninitInt = lam shape. tensorCreateDense shape (lam. 0)

let tensorShape = lam t. (_view t).shape
let tensorRank = lam t. length (tensorShape t)
let tensorCopy = lam t. _tensorOf (tensorShape t) (_itemsOf t)

let tensorGetExn = lam t. lam index. bufferGet (_view t).items (_address t index)
let tensorSetExn = lam t. lam index. lam x. bufferSet (_view t).items (_address t index) x
let tensorLinearGetExn = lam t. lam i. bufferGet (_view t).items (_linearAddress t i)
let tensorLinearSetExn = lam t. lam i. lam x. bufferSet (_view t).items (_linearAddress t i) x

let tensorReshapeExn = lam t. lam shape.
  if _checkedSize shape == _sizeOf (tensorShape t) then TensorView {_view t with shape = shape}
  else error "tensorReshapeExn: the new shape has a different number of elements"

let tensorSliceExn = lam t. lam index.
  let view = _view t in
  let rank = length view.shape - length index in
  if rank < 0 then error "tensorSliceExn: there are more indices than axes" else
  let shape = slice view.shape (length index) rank in
  let offset = view.offset + _position view.shape index * _sizeOf shape in
  TensorView {view with offset = offset, shape = shape}

let tensorSubExn = lam t. lam start. lam count.
  let view = _view t in
  if null view.shape || start < 0 || count < 0 || count > head view.shape - start
  then error "tensorSubExn: the range is outside the tensor"
  else
    let inner = tail view.shape in
    TensorView {view with offset = view.offset + start * _sizeOf inner, shape = cons count inner}

let tensorTransposeExn = lam t. lam first. lam second.
  let swap = lam s : [Int]. set (set s first (get s second)) second (get s first) in
  if first < 0 || second < 0 || first >= tensorRank t || second >= tensorRank t
  then error "tensorTransposeExn: the tensor has no such axis"
  else tensorCreateDense (swap (tensorShape t)) (lam index. tensorGetExn t (swap index))

let tensorIterSlice : all a. (Int -> Tensor[a] -> ()) -> Tensor[a] -> () = lam f. lam t.
  if tensorRank t == 0 then f 0 t
  else loop (head (tensorShape t)) () (lam. lam i. f i (tensorSliceExn t [i]))

let tensorEq = lam eq. lam t. lam u.
  equal (tensorShape t) (tensorShape u) &&
  loop (_sizeOf (tensorShape t)) true (lam same. lam i.
    same && eq (tensorLinearGetExn t i) (tensorLinearGetExn u i))

let tensor2string = lam f. lam t.
  recursive let render = lam indent : String. lam part.
    let rank = tensorRank part in
    if rank == 0 then f (tensorGetExn part []) else
    let inner = snoc indent '\t' in
    let separator = if rank == 1 then ", " else concat ",\n" inner in
    let body = loop (head (tensorShape part)) "" (lam text. lam i.
      concat (if i == 0 then text else concat text separator)
        (render inner (tensorSliceExn part [i]))) in
    if rank == 1 then "[" ++ body ++ "]" else "[\n" ++ inner ++ body ++ "\n" ++ indent ++ "]"
  in render "" t
