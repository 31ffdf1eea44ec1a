-- A cell that is made once, before any particle starts.
let includedCell = ref 0
let includedTensor = tensorCreateDense [2] (lam. 0)
