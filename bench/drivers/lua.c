#include <stdio.h>
#include <stdlib.h>

#include "lauxlib.h"
#include "lualib.h"

static const char script[] =
    "local state, sum = 1, 0\n"
    "local function draw(n) state = (state * 1103515245 + 12345) & 0x7fffffff return state // 7 % n end\n"
    "local function fib(n) return n < 2 and n or fib(n - 1) + fib(n - 2) end\n"
    "local function mix(...) for _, v in ipairs{...} do for _, b in utf8.codes(tostring(v)) do\n"
    "  sum = (sum * 31 ~ b) & 0xffffffffffff end end end\n"
    "local Pair = {__add = function(a, b) return a.x + b.x end, __lt = function(a, b) return a.x < b.x end,\n"
    "  __index = function(_, key) return #key end, __concat = function() return 'pair' end}\n"
    "for round = 1, scale do\n"
    "  local words, counts = {}, {}\n"
    "  for i = 1, 2000 do words[i] = ('%x'):format(draw(5000)):rep(1 + i % 3, '-'):upper() end\n"
    "  table.sort(words, function(a, b) return a:reverse() < b:reverse() end)\n"
    "  local text = table.concat(words, ' ')\n"
    "  for word in text:gmatch('[%w-]+') do counts[word] = (counts[word] or 0) + 1 end\n"
    "  mix(counts[words[7]], text:find('A%-?%d+'), select(2, text:gsub('(%d)(%a)', '%2%1')), fib(19))\n"
    "  local primes = coroutine.wrap(function() local out = {} for n = 2, 5000 do if not out[n] then\n"
    "    coroutine.yield(n) for m = n * n, 5000, n do out[m] = true end end end end)\n"
    "  for prime in primes do mix(prime >> 1, -prime // 3, ('%.5g'):format(math.sqrt(prime) % 1.5)) end\n"
    "  local a, b = setmetatable({x = draw(99)}, Pair), setmetatable({x = 50}, Pair)\n"
    "  mix(a + b, a < b, a.missing, a .. b, pcall(error, round), utf8.char(955, 8364))\n"
    "  mix(string.unpack('<i3I7d>h', string.pack('<i3I7d>h', -draw(999), draw(1 << 30), 0.1, -2)))\n"
    "  local made = load('local t = {...} for i = 1, 9 do if i > 7 then goto done end t[1] = t[1] << 1 | i end ::done:: return t[1]')\n"
    "  mix(load(string.dump(made))(round), tonumber('0x1p4'), math.tointeger(2^31), load('x = = 1') == nil)\n"
    "  table.move(words, 1, 50, 9) table.insert(words, 3, 'x') mix(table.remove(words, 20), table.unpack(words, 1, 5))\n"
    "  collectgarbage(round % 2 == 0 and 'incremental' or 'generational')\n"
    "end\n"
    "print(sum)\n";

int main(int argc, char **argv) {
    lua_State *lua = luaL_newstate();
    luaL_openlibs(lua);
    lua_pushinteger(lua, argc > 1 ? atoi(argv[1]) : 2);
    lua_setglobal(lua, "scale");
    int failed = luaL_dostring(lua, script);
    if (failed) puts(lua_tostring(lua, -1));
    lua_close(lua);
    return failed;
}
