-- What a program sees without any `include`.
include "./math.mc"
include "./seq.mc"
include "./string.mc"
include "./map.mc"
include "./empirical.mc"
include "./ext/dist-ext.mc"
