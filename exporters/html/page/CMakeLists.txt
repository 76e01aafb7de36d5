# Embeds the page's files in html_assets.h, with the hashes that its Content-Security-Policy allows.
set(scripts
  words.js elements.js data.js trees.js state.js scope.js selection.js
  header.js findings.js accounts.js difference.js timeline.js flame.js table.js live.js main.js)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page.html page.css ${scripts})

file(READ page.html markup)
file(READ page.css style)
set(script "\"use strict\";\n")
foreach(name IN LISTS scripts)
  file(READ ${name} text)
  string(APPEND script "${text}")
endforeach()
string(SHA256 style_hash "${style}")
string(SHA256 script_hash "${script}")
configure_file(assets.h.in html_assets.h @ONLY)
