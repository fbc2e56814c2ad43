#include "suite/report/page.hpp"

#include <fmt/format.h>

#include <inja/inja.hpp>

#include "suite/report/assets.hpp"

namespace dnnsweep {
namespace {

/// Without a '<', so that no name from a file can end the element that holds it.
void append_json(std::string& page, std::string_view json) {
  for (std::size_t at = json.find('<'); at != std::string_view::npos; at = json.find('<')) {
    page.append(json.substr(0, at)).append("\\u003c");
    json.remove_prefix(at + 1);
  }
  page += json;
}

}  // namespace

std::string render_page(const nlohmann::json& text, nlohmann::json charts) {
  inja::Environment environment;
  environment.set_html_autoescape(true);
  environment.set_trim_blocks(true);
  environment.set_lstrip_blocks(true);
  std::string page = environment.render(std::string_view(dnnsweep_page_html), text);

  page.insert(page.find("</head>"),
              fmt::format("<style>\n{}</style>\n", std::string_view(dnnsweep_page_css)));
  const std::string json =
      std::exchange(charts, {}).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  const std::string end =
      fmt::format("</script>\n<script>{}</script>\n<script>\n{}</script>\n</body>\n</html>\n",
                  std::string_view(dnnsweep_plotly_js), std::string_view(dnnsweep_page_js));
  page.resize(page.find("</body>"));
  page += R"(<script id="data" type="application/json">)";
  page.reserve(page.size() + json.size() + end.size());
  append_json(page, json);
  page += end;
  return page;
}

}  // namespace dnnsweep
