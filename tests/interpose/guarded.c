/* An aarch64 library whose branch targets are guarded. */
__asm__(".pushsection .text; .balign 4; .globl guarded; .type guarded, %function;"
        "guarded: bti c; ret; .size guarded, 8; .popsection");
