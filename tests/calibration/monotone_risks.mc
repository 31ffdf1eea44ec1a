-- Toxicity at nine doses, known only to rise with the dose. One draw in 362,880 is in order.
external cohorts : [{treated : Int, toxic : Int}]

recursive let rising = lam xs.
  match xs with [a, b] ++ _ then a < b && rising (tail xs) else true
end

mexpr
let risks = map (lam. assume (Uniform 0.0 1.0)) cohorts in
weight (if rising risks then 0.0 else negf inf);
iter2 (lam cohort. lam risk. observe cohort.toxic (Binomial cohort.treated risk)) cohorts risks;
{lowest = head risks, middle = get risks (length risks / 2), highest = last risks}
