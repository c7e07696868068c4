#!lua flags=no-writes
-- Returns those of the commands in ARGV that this user may not run on the cell's keys.
local refused = {}
for _, command in ipairs(ARGV) do
  local arguments = ({rename = {KEYS[1]}, expire = {'1'}})[command] or {}
  if not redis.acl_check_cmd(command, KEYS[1], unpack(arguments)) then
    table.insert(refused, command)
  end
end
return refused
