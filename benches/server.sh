#!/bin/sh
# An MCP server on stdio that starts at once. Its tools return the file $1 as their result, and the file $2 lists them.
answer() {
    if [ -n "$1" ]; then
        printf '{"jsonrpc":"2.0","id":%s,"result":' "$id"
        cat "$1"
        echo '}'
    else
        printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$2"
    fi
}

while read -r line; do
    case $line in *'"id":'*) ;; *) continue ;; esac
    id=${line#*'"id":'}
    id=${id%%[,\}]*}
    case $line in
    *'"initialize"'*)
        answer '' '{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"bench","version":"1"}}' ;;
    *'"tools/list"'*)
        rest='"description":"Rows","inputSchema":{"type":"object"}'
        answer "$2" '{"tools":[{"name":"get_rows",'"$rest"'},{"name":"update_rows",'"$rest"'}]}' ;;
    *'"tools/call"'*)
        answer "$1" '{"content":[{"type":"text","text":"{\"rows\":[{\"id\":1,\"name\":\"pong\"}],\"has_more\":false}"}]}' ;;
    *)
        printf '{"jsonrpc":"2.0","id":%s,"error":{"code":-32601,"message":"Method not found"}}\n' "$id" ;;
    esac
done
