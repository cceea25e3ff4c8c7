-- Tidies what nbdev writes into the pages.

local ARRAYS = { floating = "Floats", integer = "Ints", bool = "Mask" }

-- Signatures get the short names of their types, as in the source.
function CodeBlock(block)
  if not block.text:match("^%s*def ") and not block.text:match("^%s*class ") then return nil end
  block.text = block.text
    :gsub("numpy%.ndarray%[tuple%[typing%.Any, %.%.%.%], numpy%.dtype%[numpy%.(%a+)%]%]", ARRAYS)
    :gsub("synthlong%.[%l_.]+%.(%u)", "%1")
    :gsub("collections%.abc%.", "")
    :gsub("typing%.", "")
    :gsub("numpy%.random%._generator%.", "np.random.")
  return block
end

function Link(link)
  -- Links to the source need a hosted repository, and private names have no entry.
  if link.target:match("^/blob/") then return {} end
  if link.target:match("%.html#_") then return link.content end
  -- A method has no entry of its own, but its class has.
  link.target = link.target:gsub("(%.html#[%w_]+)%.[%w_]+$", "%1")
  return link
end
