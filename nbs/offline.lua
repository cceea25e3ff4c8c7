-- Runs after rendering. Quarto loads two scripts from the web into each page that has a table as
-- output. Nothing here uses them, and without a network they hold the page up.

for path in os.getenv("QUARTO_PROJECT_OUTPUT_FILES"):gmatch("[^\n]+%.html") do
  local file = assert(io.open(path))
  local page = file:read("a")
    :gsub('<script src="https://cdn%.jsdelivr%.net/[^>]*></script>', "")
    :gsub("<script[^>]*>define%('jquery'.-</script>", "")
  file:close()
  file = assert(io.open(path, "w"))
  file:write(page)
  file:close()
end
