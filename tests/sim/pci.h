/* The PCI tree that the node description implies. */
#ifndef P2PB_SIM_PCI_H
#define P2PB_SIM_PCI_H

#include "node.h"

typedef enum {
    SIM_HOST_BRIDGE,
    SIM_ROOT_PORT,
    SIM_UPSTREAM_PORT,
    SIM_DOWNSTREAM_PORT,
    SIM_PCI_GPU,
    SIM_PCI_NVSWITCH,
} sim_pci_kind;

typedef struct sim_pci {
    sim_pci_kind kind;
    const struct sim_pci *parent;
    int name; /* the description's number of a host bridge or switch */
    int gpu;  /* itself, or the first below it; SIM_NONE for what leads to an NVSwitch */
    int host_node;
    int bus;
    int slot;
    int first_bus; /* below a bridge */
    int last_bus;
    int child_count;
    int vendor_id;
    int device_id;
    char address[16]; /* as sysfs spells it */
} sim_pci;

/* Every function, each before those below it. */
const sim_pci *sim_pci_functions(int *count);

const sim_pci *sim_pci_of_gpu(int gpu);
const sim_pci *sim_pci_of_nvswitch(int index);

void sim_pci_reset(void);

#endif
