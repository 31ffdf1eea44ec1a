-- Aligned DNA. A site is a set of bases, as bits: A = 1, C = 2, G = 4, T = 8.

type Alignment = [{name : String, sites : [Int]}]
