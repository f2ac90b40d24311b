-- For wrk: posts the body in the given file, with each "#####" made a new number.
local pieces, serial = {}, math.random(1e5)

function init(args)
  local body = assert(io.open(args[1], "rb")):read("*a")
  for piece in (body .. "#####"):gmatch("(.-)#####") do pieces[#pieces + 1] = piece end
  wrk.method, wrk.headers["content-type"], wrk.headers["authorization"] = "POST", "application/json", args[2]
  fixed = #pieces == 1 and wrk.format(nil, nil, nil, body)
end

function request()
  serial = serial + 1
  return fixed or wrk.format(nil, nil, nil, table.concat(pieces, tostring(serial)))
end
