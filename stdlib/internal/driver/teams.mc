-- Teams for runs inside runs. The engine supplies their memory, which each thread keeps for reuse.
include "./pool.mc"

-- A borrowed team. Its first member is the borrowing thread, under another context.
type Loan = Struct {team : Team, borrower : Context}

let borrowTeam : () -> Loan = outlined (lam unused : ().
  let thread = own () in
  let lender = (ownTeam ()).request in
  let found =
    if thread.idle != 0 then thread.idle
    else callAddress lender.moreMemory (context ()) lender.innerThreads 0 0 0 0 in
  (if found <= 0 then outOfMemory () else ());
  let request : Request = structAt "Request" found in
  thread.idle := request.nextIdle;
  request.arrays := request.arraysStart;
  let team = newTeam request in
  let loan : Loan = newStruct team "Loan" in
  loan.team := team;
  loan.borrower := thread;
  eachMember team (lam member.
    member.openRun := thread.openRun;
    member.useRun := thread.useRun;
    member.closeRun := thread.closeRun;
    member.defaultRuns := thread.defaultRuns;
    freshPast member thread.fresh);
  let leader = memberOf team 0 in
  leader.stackFloor := thread.stackFloor;
  leader.stackLimit := thread.stackFloor;
  loan)

let returnTeam = outlined (lam loan : Loan.
  let thread = own () in
  let team = loan.team in
  disband team;
  freshPast thread (latestFresh team);
  eachMember team (lam member.
    thread.overflows := thread.overflows + member.overflows;
    thread.overflowedAt := greater thread.overflowedAt member.overflowedAt;
    let idle = member.idle in
    zeroBytes (address member) (abi "context.size");
    member.idle := idle);
  team.request.nextIdle := thread.idle;
  thread.idle := address team.request;
  -- The loan was the first thing to be reserved.
  zeroBytes (address loan) (team.free.next - address loan);
  zeroBytes (address team) teamBytes)

let leaderOf = lam loan : Loan. memberOf loan.team 0

-- Calls `job`, which captures nothing, on a struct of the named type, as the team's leader. Gives
-- what it gives, or -1 after a fault.
let lead : all subject. Loan -> String -> (subject -> Int) -> subject -> Int =
  lam loan. lam name. lam job. lam subject.
    callAddress (addressOf (lam subject. job (structAt name subject))) (address (leaderOf loan))
      (address subject) 0 0 0 0

let passOnFault = lam loan.
  let leader = leaderOf loan in
  match (leader.fault, leader.faultPlace, leader.faultA, leader.faultB, leader.faultC)
  with (fault, place, a, b, c) in
  returnTeam loan;
  raise fault place a b c
