/* Lists of hosts. */
#include "target.h"

#include <p2pbench/store.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    p2pb_error error = {0};
    p2pb_file_list hosts;
    if (p2pb_load_hosts(as_file(data, size), &hosts, &error) != 0) {
        require_explained(&error);
        return 0;
    }
    for (size_t i = 0; i < hosts.count; i++)
        require(*hosts.paths[i] && !strpbrk(hosts.paths[i], " /[],\n"), "a name is one plain word");
    p2pb_file_list_release(&hosts);
    return 0;
}
