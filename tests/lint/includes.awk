# Checks that the product's includes point one way: awk -f includes.awk FILE...
# Besides its own headers, a folder may include the folders and single headers listed for it.
BEGIN {
    may["daemon/base"] = ""
    may["daemon/executor"] = "daemon/base"
    may["daemon/store"] = "daemon/base"
    may["proto"] = "daemon/base"
    may["config"] = "daemon/base proto"
    may["daemon/runner"] = "daemon/base proto config"
    may["daemon/jobs"] = may["daemon/runner"] " daemon/runner daemon/executor daemon/store"
    may["daemon/server"] = may["daemon/jobs"] " daemon/jobs"
    may["daemon"] = may["daemon/server"] " daemon/server"
    may["daemon/cli"] = "daemon/base proto config/units.h"
    may["daemon/nats"] = may["daemon/cli"] " daemon/cli"
}

# The innermost listed folder that holds `path`.
function folder_of(path) {
    while (sub(/\/[^\/]*$/, "", path))
        if (path in may)
            return path
    return ""
}

function refuse(why) {
    printf "%s:%d: %s\n", FILENAME, FNR, why
    failed = 1
}

/^[ \t]*#[ \t]*include[ \t]*("|<(config|daemon|proto|tests)\/)/ {
    split($0, parts, /["<>]/)
    header = parts[2]
    from = folder_of(FILENAME)
    to = folder_of(header)
    allowed = " " from " " may[from] " "
    if (to == "" || header ~ /\.\./)
        refuse(header " is not a header of the product, named from the root")
    else if (!index(allowed, " " to " ") && !index(allowed, " " header " "))
        refuse(from " may not include " header)
}

END {
    exit failed
}
