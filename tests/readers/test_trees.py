"""Trees in Newick and NEXUS."""

import pytest

import corepl
from corepl import DataError, Variant

import one_pass


def leaf(name, age=0.0):
    return Variant("Leaf", {"name": name, "age": age})


@pytest.mark.parametrize(
    "text",
    [
        "(('a b':1,B_2:0.5):2,c:3);",
        "[&R] (('a b'[x]:1.0,\r\n B_2:5e-1)0.98:2, c:3.0):0.1\n",
        "#nexus\nbegin trees;\n translate 1 'a b', 2 B_2, 3 c;\n"
        " tree one = [&R] ((1:[&rate=2]1,2:0.5):2,3:3);\nend;",
    ],
)
def test_trees(read, text):
    pair = Variant("Node", {"age": 1.0, "children": [leaf("a b"), leaf("B_2", 0.5)]})
    tree = Variant("Node", {"age": 3.0, "children": [pair, leaf("c")]})
    assert read("tree", text) == tree
    assert read("forest", text) == [tree]


def tips(tree):
    if tree.name == "Leaf":
        return [tree.payload["name"]]
    return [name for child in tree.payload["children"] for name in tips(child)]


def nexus(trees):
    return f"#NEXUS\nbegin taxa; dimensions ntax=2; taxlabels 'a b' c; end; begin trees;{trees}end;"


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("((A/x-1|2020-01-01:1,b=2:1):1,c#1:2);", ["A/x-1|2020-01-01", "b=2", "c#1"]),
        ("[&R]('a=''b''':1,c{1}[&x={1,2}]:1,\"d e\":1,f\\g:1)", ["a='b'", "c{1}", "d e", "f\\g"]),
        ("(a:1,A:1);", ["a", "A"]),
        (nexus("link characters = x; utree t = (1:1,2:1);"), ["a b", "c"]),
        (nexus("stray link word; [c] link x; tree t = (1:1,2:1);"), ["a b", "c"]),
        (nexus("[a comment] utree t = (1:1,2:1);"), ["a b", "c"]),
        ("#NEXUS\nbegin trees; tree t = ('x;link':1,link:1); end;", ["x;link", "link"]),
        ("('chr:1:2,':1[at 1:2:3,],b:1);", ["chr:1:2,", "b"]),
        (nexus("translate x a_b, y c; tree t = (x:1,y:1);"), ["a b", "c"]),
    ],
)
def test_names(read, text, names):
    assert tips(read("tree", text)) == names


def test_a_file_needs_no_suffix(bound, write):
    assert tips(bound(tree=write("outtree", "[&R] (a:1,b:1);\n"))) == ["a", "b"]


def test_a_length_rounded_below_zero_is_zero(read):
    root = read("tree", "(((a:1,b:1):2,c:3):-1.7e-13,d:3);").payload
    assert root["age"] == root["children"][0].payload["age"] == 3


def test_one_of_several_trees_is_chosen_by_name_or_number(read):
    text = nexus("tree first = (1:1,2:1); tree con_50 = (1:2,2:2);")
    assert [read("tree", text, part=p).payload["age"] for p in ("#1", "#con_50")] == [1, 2]
    with pytest.raises(DataError, match="no tree is named 'frist'; did you mean 'first'"):
        read("tree", text, part="#frist")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("#NEXUS\nbegin data;end;", "found none"),
        ("((a:1,b:1):1,c);", "the branch to 'c' has no length"),
        ("((a:1,b:1):-0.01,c:2);", "a clade that holds 'a' has length -0.01"),
        ("((a:1,b:1):1,c:2;", "not valid Newick"),
        ("(a:1,a:1);", "same name, 'a'"),
        (nexus("tree t = (c:1,c:1);"), "same name"),
        ("(a:2:90:0.5,b:2);", "several lengths, ':2:90:0.5'"),
        (nexus("tree t = (c:100:1,1:1);"), "several lengths"),
        ("(a b:1,c:1);", "single quotes"),
        ("(a:1,b:1);\nnotes", "'notes' is not a tree"),
        ("(a:1,b:1);(a:2,b:2);", r"found 2; declare it \[Tree\].*file.txt#1"),
        ("(a:1,b:1)[open;", "ends too soon"),
        ("#NEXUS\nbegin trees; tree t = ((a:1,b:1", "not valid NEXUS"),
        ("#NEXUS\nbegin taxa; [cut", "found none"),
    ],
)
def test_a_bad_tree_names_the_cause(read, text, message):
    with pytest.raises(DataError, match=message):
        read("tree", text)


@pytest.fixture(scope="module")
def writer():
    return one_pass.compile_source(
        """include "phylo/newick.mc" external tree : Tree external measure : Bool mexpr
        {tree = tree, text = toNewick tree, size = if measure then treeLength tree else 0.0}"""
    )


def test_a_tree_without_lengths_serves_until_one_is_needed(writer, write):
    path = write("t.nwk", "((a,b),c);")
    result = writer.run(1, data={"tree": path, "measure": False})
    assert result.samples[0]["text"] == "((a,b),c);"
    assert result.trees["tree"].consensus == "((a,b)1.00,c)1.00;"
    with pytest.raises(corepl.CoreplError, match="needs branch lengths"):
        writer.run(1, data={"tree": path, "measure": True})


def test_a_tree_without_lengths_is_plotted_by_its_shape(writer, write):
    result = writer.run(1, data={"tree": write("t.nwk", "((a,b),c);"), "measure": False})
    labels = {text.get_text(): text.xy[0] for text in result.plot().axes[0].texts}
    assert labels == {"a": 0, "b": 0, "c": 0, "1.00": 1}


def test_names_are_written_as_they_are_read(writer, write):
    names = ["'Homo sapiens'", "Pan_paniscus", "'b=2'", "x/1|a+b-c.d", "'é'"]
    text = "(" + ",".join(f"{name}:1.5" for name in names) + ")"
    result = writer.run(1, data={"tree": write("t.nwk", text), "measure": False})
    assert result.samples[0]["text"] == text + ";"
    assert result.trees["tree"].consensus == text + "1.00;"
