// The files of page/, and Plotly, as they were when the program was built.
//
// The assembler copies a file in, as text that ends in a zero. A string literal of Plotly's size would be
// beyond what compilers must accept.
#define DNNSWEEP_EMBED(symbol, path) \
  asm(".pushsection .rodata\n.global " #symbol "\n" #symbol ":\n.incbin \"" path "\"\n.byte 0\n.popsection")

DNNSWEEP_EMBED(dnnsweep_page_html, PAGE_FOLDER "/page.html");
DNNSWEEP_EMBED(dnnsweep_page_css, PAGE_FOLDER "/page.css");
DNNSWEEP_EMBED(dnnsweep_page_js, PAGE_SCRIPT);
DNNSWEEP_EMBED(dnnsweep_plotly_js, PLOTLY_SCRIPT);
