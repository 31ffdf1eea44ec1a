"""Alignments in FASTA, NEXUS and PHYLIP."""

import pytest

from corepl import DataError


@pytest.mark.parametrize(
    "text",
    [
        ">one\nACGTRN\n>two\nAC-TT?\n",
        "; note\r\n>one\r\nacg\r\nurn\r\n\r\n> two\r\nac- tt?\r\n",
        " 2 6\none  ACGTRN\ntwo  AC-TT?\n",
        "2 6\none       ACG\ntwo       ac-\n\nTRN\ntt?\n",
        "2 6\none  ACGURN\ntwo  AC-UU?\n",
        "2 6\none       ACG\nTRN\ntwo       AC-\nTT?\n",
        "#NEXUS\nbegin data; dimensions ntax=2 nchar=6;\n"
        "format datatype=dna interleave gap=- missing=? matchchar=.;\n"
        "matrix\n'one' acg [note]\ntwo ..-\n\none T{AG}N\ntwo .T?\n;\nend;",
    ],
)
def test_alignments(read, text):
    assert read("alignment", text) == [
        {"name": "one", "sites": [1, 2, 4, 8, 5, 15]},
        {"name": "two", "sites": [1, 2, 15, 8, 8, 15]},
    ]


def test_other_alphabets_stay_letters(read):
    assert read("protein", ">p\nmkle\n") == [{"name": "p", "sites": "MKLE"}]
    assert read("protein", "1 3\np  0?1\n") == [{"name": "p", "sites": "0?1"}]


def test_sequences_take_their_tips_spelling(bound, write):
    tree = write("t.nwk", "(Homo_sapiens:1,Pan:1);")
    alignment = write("a.fasta", ">Pan chimpanzee, partial\nA\n>Homo sapiens\nC\n")
    _, rows = bound(tree=tree, alignment=alignment)
    assert rows == [{"name": "Pan", "sites": [1]}, {"name": "Homo_sapiens", "sites": [2]}]
    assert bound(forest=tree, alignment=alignment)[1] == rows


def nexus(form="datatype=dna", rows="a ACGTAA\nb ACGACC", sites=6, before="", after=""):
    return (
        f"#NEXUS\nbegin data; dimensions ntax=2 nchar={sites}; format {form}; {before} matrix\n"
        f"{rows}\n; end;\n{after}"
    )


def followed_by(block, commands):
    return nexus(after=f"begin {block}; {commands} end;")


GENES = """#NEXUS
begin taxa; dimensions ntax=2; taxlabels 'a b' c; end;
begin characters; title COI; dimensions nchar=4; format datatype=dna; matrix
a_b ACGT
c ACGA
; end;
begin characters; title CYTB; dimensions nchar=2; format datatype=dna; matrix c AT 'A B' AC; end;
"""
MIXED = nexus("datatype=mixed(standard:1-2,dna:3-6) gap=-", "a 01ACGT\nb 11ACGA")


def letters(rows):
    return " ".join(f"{row['name']}={row['sites']}" for row in rows)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (nexus("datatype=dna gap=.", "a ACGT\nb AC.T", 4), "a=ACGT b=AC-T"),
        (nexus("datatype=dna missing=. gap=~", "a AC~T\nb AC.T", 4), "a=AC-T b=AC?T"),
        (nexus("datatype=dna matchchar=*", "a ACGT\nb **A*", 4), "a=ACGT b=ACAT"),
        (nexus('datatype=dna equate="Z=(A G) Q=T"', "a ZQ\nb zq", 2), "a=RT b=RT"),
        (nexus("datatype=protein", "a M{DN}\nb M(EQ)", 2), "a=MB b=MZ"),
        (nexus("missing=? gap=- interleave", "a 0?1\nb 110", 3), "a=0?1 b=110"),
        (nexus('symbols="a~c A" respectcase', "a abA\nb cAa", 3), "a=abA b=cAa"),
        (nexus("datatype=dna transpose", "s1 AC\ns2 GT", 2), "1=AG 2=CT"),
        (nexus("transpose nolabels", "A.\nGT\nCC", 3, "taxlabels x y;"), "x=AGC y=ATC"),
        (nexus("datatype=dna labels=no interleave", "A\nC\n\nG\nT", 2), "1=AG 2=CT"),
        (nexus("datatype=dna interleave=no", "a\nAC\nG [;] T b AC\nGA", 4), "a=ACGT b=ACGA"),
        (nexus(before="eliminate 2-4;"), "a=AAA b=ACC"),
        (followed_by("assumptions", "exset * bad = 5-6;"), "a=ACGT b=ACGA"),
        (followed_by("assumptions", "exset bad = 5-6; exset *none = ;"), "a=ACGTAA b=ACGACC"),
        (followed_by("assumptions", "exset * x (vector) = 110 001;"), "a=GTA b=GAC"),
        (followed_by("assumptions", "wtset * even = 1: 1-6;"), "a=ACGTAA b=ACGACC"),
        (followed_by("mrbayes", r"charset third = 3 - .\3; exclude third 1;"), "a=CTA b=CAC"),
        (followed_by("paup", "exclude all; incl 4 6; taxset out = a; delete out;"), "b=AC"),
        (followed_by("paup", "delete 1-2; restore a;"), "a=ACGTAA"),
        (followed_by("trees", "tree t = (a,b);"), "a=ACGTAA b=ACGACC"),
        (MIXED, "a=01ACGT b=11ACGA"),
        ("2 8\nLangur     KIFERCEL\nBaboon     ....K...\n", "Langur=KIFERCEL Baboon=KIFEKCEL"),
        ("2 4\nHuman  ACGT\nChimp  ACGA\n\n// end\nNotes follow.\n", "Human=ACGT Chimp=ACGA"),
        ("2 4\nHuman\nAC GT\n\nChimp\n..\n.A\n\nFrom Brown, 1982.\n", "Human=ACGT Chimp=ACGA"),
        ("2 4 I\nHuman AC\nChimp AC\n\nHuman GT\nChimp GA\n", "Human=ACGT Chimp=ACGA"),
        ("2 4\nSalmo gairACGT\nH. sapiensACGA\n", "Salmo gair=ACGT H. sapiens=ACGA"),
        ("2 2\nHomo sapiens sapiens  AC\nPan  AG\n", "Homo sapiens sapiens=AC Pan=AG"),
    ],
)
def test_a_file_is_read_as_it_says(read, text, expected):
    assert letters(read("protein", text)) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (nexus("datatype=protein", "a K{AG}\nb {CT}(AC)", 2), [["K", "AG"], ["CT", "AC"]]),
        (nexus("datatype=standard", "a 0(01)\nb {1 2}?", 2), [["0", "01"], ["12", "?"]]),
        (nexus("datatype=standard", "a (0,1)1\nb {0~2}-", 2), [["01", "1"], ["012", "-"]]),
    ],
)
def test_sets_of_states(read, text, expected):
    assert [row["sites"] for row in read("states", text)] == expected
    with pytest.raises(DataError, match=r"no letter stands for the set .*sites : \[String\]"):
        read("protein", text)


@pytest.mark.parametrize(
    ("text", "part", "expected"),
    [
        (GENES, "#coi", "a b=ACGT c=ACGA"),
        (GENES, "#2", "a b=AC c=AT"),
        (GENES + "begin sets; exset * x (characters = COI) = 1; end;", "#COI", "a b=CGT c=CGA"),
        (GENES + "begin sets; link characters = COI; exset * x = 1; end;", "#2", "a b=AC c=AT"),
        (MIXED, "#standard", "a=01 b=11"),
        (followed_by("sets", "charset tail = 4-6; exset * x = 5;"), "#tail", "a=TA b=AC"),
    ],
)
def test_a_part_is_chosen_after_the_name(read, text, part, expected):
    assert letters(read("protein", text, part=part)) == expected


def test_dna_is_taken_from_a_mixed_matrix(read):
    assert [row["sites"] for row in read("alignment", MIXED)] == [[1, 2, 4, 8], [1, 2, 4, 1]]


def test_an_input_is_not_overwritten_through_its_part(cli, write):
    model = write("m.mc", 'include "phylo/tree.mc" external tree : Tree mexpr tree')
    path = write("t.nwk", "(a:1,b:1);(a:2,b:2);")
    answer = cli("run", model, "-m", "is-lw", "--data", f"{path}#2", "--json").json
    assert answer["summary"]["age"]["mean"] == 2
    assert cli("run", model, "--data", f"tree={path}#2", "--consensus", path).status != 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (">a\nACGT\n>b\nACG\n", "'b' has 3 sites and 'a' has 4"),
        (">a\nACGT\n>b\nACJT\n", "sequence 'b', site 3"),
        (">a\nAC\n>a\nAC\n", "two sequences are named 'a'"),
        ("ACGT\n", "FASTA, NEXUS or PHYLIP, but it starts with 'ACGT'"),
        (";" * 100 + "\nACGT", "FASTA, NEXUS or PHYLIP"),
        (nexus(rows="a ACG\nc ACGT", sites=4), ":3: the row 'a' has 3 sites"),
        (nexus(rows="a AC\nG\nc AC\nGT", sites=4), ":3: the row 'a' has 3 sites"),
        (nexus("datatype=dna interleave", "a A\nb A\na CG\nb C", 3), "the row 'b' has 2 sites"),
        (nexus(rows="a ACGTAA"), "has 1 rows, but its dimensions say 2"),
        (nexus(rows="a ACGTAA\nA ACGTAA"), "two rows are named 'a'"),
        (nexus(rows="a AC\nb AJ", sites=2), ":4: row 'b', site 2: 'J' is not among"),
        (nexus("datatype=protein", "a MK\nb MR", 2), "the datatype is protein"),
        (nexus('symbols="ABC"', "a AB\nb CA", 2), "the datatype is standard"),
        (nexus("datatype=continuous"), "'continuous' is not supported"),
        (nexus("datatype=dna tokens"), "the format 'tokens' is not supported"),
        (nexus("statesformat=frequency"), "'statesformat=frequency' is not supported"),
        (nexus("datatype=dna gap=. matchchar=."), "the matchchar and a state too"),
        (followed_by("assumptions", "wtset * w = 2: 1-3;"), "'wtset' would change the data"),
        (followed_by("assumptions", "options gapmode=newstate;"), "would change the data"),
        (followed_by("paup", "exclude gapped;"), "no set is named 'gapped'"),
        (followed_by("paup", "exclude 5-7;"), "'5-7' is not a range within 1-6"),
        (followed_by("paup", "charset x = x; exclude x;"), "no set is named 'x'"),
        (GENES, "2 alignments, 'COI', 'CYTB'; choose one, as in file.txt#COI"),
        (GENES.replace("c ACGA", "d ACGA"), "'d' is not among the taxlabels"),
        ("2 4\na  ACGT\nb  ACG\n", ":3: the sequence 'b' has 3 sites"),
        ("2 4\na  ACGT\n\nb  ACGA\n\nc  ACGA\n", ":6: more follows the last sequence"),
        ("2 4\na  ACGT\nb  ACGA\n\nc  RCG-\n", ":5: more follows the last sequence"),
        ("1 4\na  ACGT\n\n1 4\na  TTGA\n", "more follows the last sequence"),
        ("2 4 G\na  ACGT\nb  ACGA\n", "the option 'G' is not supported"),
        ("2 4\na  AC.T\nb  ACGA\n", "a dot copies the first sequence"),
        ("2 5\nA AC\nC AA\nG AC\nT GT\n", "more than one of PHYLIP's layouts"),
    ],
)
def test_a_bad_alignment_names_the_cause(read, text, message):
    with pytest.raises(DataError, match=message):
        read("alignment", text)
