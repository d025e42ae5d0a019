#!/bin/sh
# An MCP server on stdio that starts at once. Its tools return the file $1 as their result.
while read -r line; do
    case $line in *'"id":'*) ;; *) continue ;; esac
    id=${line#*'"id":'}
    id=${id%%[,\}]*}
    case $line in
    *'"initialize"'*)
        result='{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"bench","version":"1"}}' ;;
    *'"tools/list"'*)
        result='{"tools":[{"name":"get_rows","inputSchema":{"type":"object"}},{"name":"update_rows","inputSchema":{"type":"object"}}]}' ;;
    *'"tools/call"'*)
        if [ -n "$1" ]; then
            printf '{"jsonrpc":"2.0","id":%s,"result":' "$id"
            cat "$1"
            echo '}'
            continue
        fi
        result='{"content":[{"type":"text","text":"{\"rows\":[{\"id\":1,\"name\":\"pong\"}],\"has_more\":false}"}]}' ;;
    *)
        printf '{"jsonrpc":"2.0","id":%s,"error":{"code":-32601,"message":"Method not found"}}\n' "$id"
        continue ;;
    esac
    printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$result"
done
