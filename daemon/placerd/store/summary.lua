#!lua flags=no-writes
-- Returns the summary's fields and the size of each table, as they are at one instant.
-- KEYS: the summary, then every table.
local sizes = {}
for index = 2, #KEYS do
  sizes[index - 1] = redis.call('HLEN', KEYS[index])
end
return {redis.call('HGETALL', KEYS[1]), sizes}
