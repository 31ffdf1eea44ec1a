include "matrix.mc"
include "ext/matrix-ext.mc"
include "tensor.mc"

let q = matrixCreate [2, 2] [negf 1., 1., 2., -2.]

let matrixGet = lam row. lam col. lam tensor. tensorGetExn tensor [row, col]

let ctmc = lam i. lam qt : Tensor[Float]. [matrixGet i 0 qt, matrixGet i 1 qt]

mexpr
let t = assume (Exponential 2.) in
let p = matrixExponential (matrixMulFloat t q) in
let counts = tensorCreateDense [2] (lam. 0) in
let visit = lam from. lam to.
  observe to (Categorical (ctmc from p));
  tensorSetExn counts [to] (addi 1 (tensorGetExn counts [to]));
  resample in
visit 0 1;
visit 1 1;
let start = rvecCreate 2 [1., 0.] in
{t = t, ones = tensorGetExn counts [1], next = matrixGet 0 1 (matrixMul start p)}
