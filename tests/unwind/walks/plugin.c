/* Built with two frame sizes, which leave the code at the same addresses. */
void plugin_call(void (*leaf)(void));

void plugin_call(void (*leaf)(void))
{
    char buffer[FRAME_SIZE];
    __asm__ volatile("" : : "r"(buffer) : "memory");
    leaf();
    __asm__ volatile("");
}
