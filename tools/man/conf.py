# SPDX-License-Identifier: GPL-2.0
"""Sphinx's settings for the man pages, which are pages of Documentation/."""

from docutils import nodes
from sphinx.addnodes import pending_xref
from sphinx.transforms.post_transforms import SphinxPostTransform

project = "rbdma"
today_fmt = "%Y-%m-%d"
# Or an option such as --force would get a dash.
smartquotes = False

man_pages = [
    ("cli", "rbdma", "export and map block devices over RDMA", [], 8),
    ("rbdmad", "rbdmad", "apply rbdma's config and store its writer records",
     [], 8),
    ("config", "rbdma.conf", "rbdma's config files", [], 5),
]
NAMES = {page: f"{name}({number})" for page, name, _, _, number in man_pages}
SYNOPSES = {"cli": "rbdma COMMAND [OPERAND...] [OPTION...]",
            "rbdmad": "rbdmad [OPTION...]",
            "config": "/etc/rbdma/server.conf, /etc/rbdma/host.conf"}


def link_as_text(link):
    """A terminal cannot follow a link, so name the man page or the file."""
    target = link["reftarget"]
    name = NAMES.get(target, f"Documentation/{target}.rst")
    return nodes.Text(f"{link.astext()} ({name})" if link["refexplicit"]
                      else name)


def table_as_list(table):
    """tbl cannot fit prose to a terminal's width, and a list can."""
    head = table.next_node(nodes.thead)
    items = nodes.definition_list()
    for first, *others in table.next_node(nodes.tbody):
        term = nodes.strong(text=" ".join(first.astext().split()))
        definition = nodes.definition()
        for column, cell in enumerate(others, 1):
            if head and len(others) > 1 and cell.children:
                cell[0].insert(0, nodes.Text(f"{head[0][column].astext()}: "))
            definition += cell.children
        items += nodes.definition_list_item("", nodes.term("", "", term),
                                            definition)
    return items


def section(title, *body):
    return nodes.section("", nodes.title(text=title), *body)


class FitTerminal(SphinxPostTransform):
    default_priority = 5  # before Sphinx resolves the links

    def run(self):
        for link in list(self.document.findall(pending_xref)):
            link.replace_self(link_as_text(link))
        for table in list(self.document.findall(nodes.table)):
            table.replace_self(table_as_list(table))

        page = self.document.next_node(nodes.section)
        title, *body = page
        chapters = [node for node in body if isinstance(node, nodes.section)]
        # A hyphen that groff added would pass for a part of an option or path.
        ragged = nodes.raw(text=".nh\n.ad l", format="manpage")
        synopsis = nodes.paragraph(text=SYNOPSES[self.env.docname])
        others = [NAMES[name] for name in NAMES if name != self.env.docname]
        page[:] = [title, section("Synopsis", ragged, synopsis),
                   section("Description", *body[:len(body) - len(chapters)]),
                   *chapters,
                   section("See also", nodes.paragraph(text=", ".join(others)))]


def setup(app):
    app.add_post_transform(FitTerminal)
